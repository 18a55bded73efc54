<?xml version="1.0" encoding="ISO-8859-1" ?>
<!-- A Go template. The caller speaks, keys 112#, and waits to be hung up on. -->
<scenario name="audio and digits">
  <send retrans="500"><![CDATA[
    INVITE sip:[service]@[remote_ip]:[remote_port] SIP/2.0
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    From: <sip:+1555[call_number]@[local_ip]>;tag=[pid]-[call_number]
    To: <sip:[service]@[remote_ip]>
    Call-ID: [call_id]
    CSeq: [cseq] INVITE
    Contact: <sip:sipp@[local_ip]:[local_port];transport=[transport]>
    Max-Forwards: 70
    Content-Type: application/sdp
    Content-Length: [len]

    v=0
    o=- 1 1 IN IP4 [media_ip]
    s=-
    c=IN IP4 [media_ip]
    t=0 0
    m=audio {{if .Captures}}[media_port] RTP/AVP 8{{else}}[rtpstream_audio_port] RTP/AVP 0{{end}} 101
    a=rtpmap:101 telephone-event/8000
  ]]></send>
  <recv response="100" optional="true"/>
  <recv response="180"/>
  <recv response="200" rrs="true"/>
  <send><![CDATA[
    ACK [next_url] SIP/2.0
    {{template "dialog"}}
    CSeq: 1 ACK
    Content-Length: 0
  ]]></send>

  {{if .Captures}}
  <nop><action><exec play_pcap_audio="{{.Captures}}/g711a.pcap"/></action></nop>
  <pause milliseconds="2500"/>
  {{range $key := .Keys}}
  <nop><action><exec play_pcap_audio="{{$.Captures}}/dtmf_2833_{{if eq $key "#"}}pound{{else}}{{$key}}{{end}}.pcap"/></action></nop>
  {{if ne $key "#"}}<pause milliseconds="900"/>{{end}}
  {{end}}
  {{else}}
  <nop><action><exec rtp_stream="speech.ulaw,1,0"/></action></nop>
  <pause milliseconds="1500"/>
  {{range .Keys}}
  <send retrans="500"><![CDATA[
    INFO [next_url] SIP/2.0
    {{template "dialog"}}
    CSeq: [cseq] INFO
    Content-Type: application/dtmf-relay
    Content-Length: [len]

    Signal={{.}}
    Duration=100
  ]]></send>
  <recv response="200"/>
  {{end}}
  {{end}}

  <recv request="BYE"/>
  <send><![CDATA[
    SIP/2.0 200 OK
    [last_Via:]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    [last_CSeq:]
    Content-Length: 0
  ]]></send>
</scenario>
{{define "dialog" -}}
    Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
    From: <sip:+1555[call_number]@[local_ip]>;tag=[pid]-[call_number]
    To: <sip:[service]@[remote_ip]>[peer_tag_param]
    Call-ID: [call_id]
    Max-Forwards: 70
{{- end}}

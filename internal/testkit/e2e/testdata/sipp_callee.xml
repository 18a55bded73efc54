<?xml version="1.0" encoding="ISO-8859-1" ?>
<!-- A Go template. It is a trunk, on which the number's last digit says how a call is answered. -->
<scenario name="every outcome">
  <recv request="INVITE">
    <action>
      {{range .Digits}}<ereg regexp="^INVITE sip:[+]1555[0-9]*{{.}}@" search_in="msg" assign_to="ends{{.}}"/>
      {{end}}<ereg regexp="[0-9]+" search_in="hdr" header="CSeq:" assign_to="number"/>
    </action>
  </recv>
  <send><![CDATA[
    SIP/2.0 180 Ringing
    {{template "reply"}}
    Content-Length: 0
  ]]></send>
  {{range .Digits}}<nop test="ends{{.}}" next="on{{.}}"/>
  {{end}}

  {{range $digit, $status := .Refusals}}
  <label id="on{{$digit}}"/>
  <send retrans="500"><![CDATA[
    SIP/2.0 {{$status}}
    {{template "reply"}}
    Content-Length: 0
  ]]></send>
  <recv request="ACK" next="end"/>
  {{end}}

  <label id="on{{.RingsOn}}"/>
  <recv request="CANCEL"/>
  <send><![CDATA[
    SIP/2.0 200 OK
    {{template "reply"}}
    Content-Length: 0
  ]]></send>
  <send retrans="500"><![CDATA[
    SIP/2.0 487 Request Terminated
    [last_Via:]
    [last_From:]
    [last_To:];tag=[pid]-[call_number]
    [last_Call-ID:]
    CSeq: [$number] INVITE
    Content-Length: 0
  ]]></send>
  <recv request="ACK" next="end"/>

  {{range $digit, $sound := .Answers}}
  <label id="on{{$digit}}"/>
  <send retrans="500"><![CDATA[
    SIP/2.0 200 OK
    {{template "reply"}}
    Contact: <sip:callee@[local_ip]:[local_port]>
    Content-Type: application/sdp
    Content-Length: [len]

    v=0
    o=- 1 1 IN IP4 [media_ip]
    s=-
    c=IN IP4 [media_ip]
    t=0 0
    m=audio [rtpstream_audio_port] RTP/AVP 0 101
    a=rtpmap:101 telephone-event/8000
  ]]></send>
  <recv request="ACK"/>
  <nop next="talk"><action><exec rtp_stream="{{$sound}},1,0"/></action></nop>
  {{end}}

  <label id="talk"/>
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
  <label id="end"/>
  <nop/>
</scenario>
{{- define "reply"}}[last_Via:]
    [last_From:]
    [last_To:];tag=[pid]-[call_number]
    [last_Call-ID:]
    [last_CSeq:]{{end}}

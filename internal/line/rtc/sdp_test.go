package rtc

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/callengine/callengine/audio"
)

const (
	videoSection = "m=video 9 UDP/TLS/RTP/SAVPF 96\na=sendrecv\na=rtcp-mux\na=rtpmap:96 VP8/90000\n"
	dataSection  = "m=application 9 UDP/DTLS/SCTP webrtc-datachannel\na=sctp-port:5000\n"
)

func audioSection(formats string) string {
	return "m=audio 9 UDP/TLS/RTP/SAVPF " + formats + "\na=sendrecv\na=rtcp-mux\n" +
		"a=rtpmap:109 OPUS/48000/2\na=fmtp:109 stereo=1;useinbandfec=1\na=rtpmap:9 G722/8000\n" +
		"a=rtpmap:97 PCMU/16000\na=rtpmap:101 telephone-event/8000\n" +
		"a=candidate:1 1 udp 2113937151 0c6f1b2e-5d0a-4e0b-9f55-3a1c7d2e8b90.local 50000 typ host\n"
}

func offerOf(sections ...string) string {
	head, body := "v=0\no=- 1 1 IN IP4 127.0.0.1\ns=-\nt=0 0\na=group:BUNDLE", ""
	for mid, section := range sections {
		head += fmt.Sprint(" ", mid)
		body += section + fmt.Sprintf("a=mid:%d\n", mid) + "a=ice-ufrag:user\na=ice-pwd:abcdefghijklmnopqrstuv\n" +
			"a=setup:actpass\na=fingerprint:sha-256 AB" + strings.Repeat(":AB", 31) + "\n"
	}
	return strings.ReplaceAll(head+"\n"+body, "\n", "\r\n")
}

func TestAnswers(t *testing.T) {
	s := listen(t, Config{PublicIP: "203.0.113.7"})
	opus := audioSection("109 9 0 8 101")
	for name, c := range map[string]struct {
		offer  string
		format audio.Format
		want   string
	}{
		"Opus first":      {offerOf(opus), audio.PCM24, "SAVPF 109 101\r\n"},
		"PCMA first":      {offerOf(audioSection("9 8 109 0")), audio.PCMA, "SAVPF 8\r\n"},
		"PCMU alone":      {offerOf(audioSection("101 0")), audio.PCMU, "101 telephone-event/8000"},
		"as typed":        {"\n" + strings.TrimSpace(strings.ReplaceAll(offerOf(opus), "\r", "")), audio.PCM24, "SAVPF 109 101\r\n"},
		"video and data":  {offerOf(opus, videoSection, dataSection), audio.PCM24, "m=video 0 "},
		"video first":     {offerOf(videoSection, opus), audio.PCM24, "m=video 0 "},
		"data first":      {offerOf(dataSection, opus), audio.PCM24, "m=application 9 "},
		"two microphones": {offerOf(opus, opus), audio.PCM24, "a=inactive"},
	} {
		t.Run(name, func(t *testing.T) {
			leg, answer, err := s.Answer(t.Context(), c.offer)
			if err != nil {
				t.Fatal(err)
			}
			defer leg.Close()
			if leg.Format() != c.format {
				t.Errorf("the format is %v, want %v", leg.Format(), c.format)
			}
			port := fmt.Sprintf(" %d typ host", s.Addr().Port)
			for _, want := range []string{c.want, "a=sendrecv", "127.0.0.1" + port, "203.0.113.7" + port} {
				if !strings.Contains(answer, want) {
					t.Errorf("no %q in:\n%s", want, answer)
				}
			}
		})
	}
}

func TestBadOffers(t *testing.T) {
	s, good := listen(t, Config{}), offerOf(audioSection("0"))
	for _, c := range []struct{ offer, want string }{
		{"", "not SDP"},
		{`{"type": "offer"}`, "not SDP"},
		{"v=0\r\nnonsense", "does not parse"},
		{offerOf(videoSection, dataSection), "no audio"},
		{offerOf(audioSection("9 97 101")), "no codec in common"},
		{good + strings.Repeat(dataSection, maxSections), "more than 16"},
		{strings.Replace(good, "sendrecv", "sendonly", 1), "could not hear"},
		{strings.Replace(good, "a=group", "a=ice-lite\r\na=group", 1), "ice-lite"},
		{strings.Replace(good, "a=ice-ufrag", "a=x", 1), "ice-ufrag"},
		{strings.Replace(good, "a=fingerprint", "a=x", 1), "fingerprint"},
		{strings.Replace(good, "a=mid", "a=x", 1), "mid"},
	} {
		if _, _, err := s.Answer(t.Context(), c.offer); !errors.Is(err, ErrBadOffer) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	s := listen(f, Config{})
	f.Add(offerOf(audioSection("109 0"), videoSection, dataSection))
	f.Fuzz(func(t *testing.T, offer string) {
		leg, _, err := s.Answer(t.Context(), offer)
		if err == nil {
			leg.Close()
		} else if !errors.Is(err, ErrBadOffer) {
			t.Errorf("the server takes the blame: %v", err)
		}
	})
}

package sip

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

func TestATraceHasEveryMessageAndNoSecret(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "sip.log")
	config := tlsConfig(t)
	config.Trace = path
	n := newNode(t, config)
	p := newPeer(t, n.Addr())
	answer := p.invite(p.sdp("RTP/SAVP 0\na=crypto:1 "+usualSuite+" "+testKey+"|2^31"),
		"authorization: Digest username=\"a\",\r\n response=\"hunter1\"", "X-Api-Key: hunter2", "Reply-To: <sip:a:hunter3@example.com:5060>", "Refer-To: <sip:b@example.com?X-Case=1&X-Token=hunter4>",
		"X-Note: \x1b[2Jplain")
	p.ask(200, "INFO", "Signal=7", "Content-Type: application/dtmf-relay")
	p.ask(200, "BYE", "")
	expectSignals(t, n.Dial("sips:desk@"+n.TLSAddr().String(), "", audio.PCMU), call.Connected)

	data, _ := os.ReadFile(path)
	text := string(data)
	expectText(t, text, "from "+p.addr().String()+" over UDP\nINVITE sip:", "to "+p.addr().String()+" over UDP\nSIP/2.0 200 OK\n", "Call-ID: "+p.callID,
		"inline:[hidden]|2^31", "<sip:a:[hidden]@example.com:5060>", "plain", "to "+n.TLSAddr().String()+" over TLS\nINVITE sips:", "from "+n.TLSAddr().String()+" over TLS\nSIP/2.0 200")
	_, ourKey, _ := strings.Cut(answer, "inline:")
	for _, secret := range []string{"hunter", testKey, ourKey[:20], "Signal", "\x1b"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q is in:\n%s", secret, text)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v; error: %v", info, err)
	}
}

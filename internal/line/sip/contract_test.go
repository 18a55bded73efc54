package sip

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/call/legtest"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/media"
)

// legPhone is a leg in the part of the far end.
type legPhone struct{ *leg }

func (p legPhone) Press(keys string) error { return p.stream.out.keypad.Press(keys) }
func (p legPhone) HangUp()                 { p.Close() }
func (p legPhone) Ended() bool             { return p.hasLeft() }

func TestLineContract(t *testing.T) {
	routes := []struct {
		transport string
		codec     media.Codec
	}{{"udp", media.PCMU}, {"tcp", media.PCMA}, {"tls", media.Opus}}
	for _, route := range routes {
		t.Run(route.transport, func(t *testing.T) {
			legtest.Run(t, func(t *testing.T, hear func([]byte)) (call.Leg, legtest.Phone) {
				config := tlsConfig(t)
				server, client := newNode(t, config), newNode(t, Config{dialTLS: config.dialTLS})
				address := server.Addr()
				if route.transport == "tls" {
					address = server.TLSAddr()
				}
				phone := client.newLeg()
				phone.stream.tap = newEar(CallerConfig{Codec: route.codec, OnFrame: func(_ time.Time, _ *rtp.Header, frame []byte) { hear(frame) }})
				phone.dial(carrier.Order{To: "sip:desk@" + address.String() + ";transport=" + route.transport}, []media.Codec{route.codec})
				expectSignals(t, phone, call.Connected)
				if secure := phone.stream.decrypt.context != nil; secure != (route.transport == "tls") {
					t.Errorf("SRTP: %v", secure)
				}
				return server.nextCall().Leg, legPhone{phone}
			})
		})
	}
}

// tlsConfig has a certificate for 127.0.0.1 and trunk.test, and trusts it.
func tlsConfig(t *testing.T) Config {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"trunk.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path, roots := filepath.Join(t.TempDir(), "both.pem"), x509.NewCertPool()
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	roots.AppendCertsFromPEM(both)
	return Config{Listen: "127.0.0.1:0", TLSListen: "127.0.0.1:0", TLSCert: path, TLSKey: path, dialTLS: &tls.Config{RootCAs: roots}}
}

func TestAnUnknownCertificateIsNotCalled(t *testing.T) {
	t.Parallel()
	server, client := newNode(t, tlsConfig(t)), newNode(t, Config{})
	expectSignals(t, client.Dial("sips:desk@"+server.TLSAddr().String(), "", media.PCMU.Format()), call.Unreachable)
	expectText(t, client.logged(), "certificate")
	server.expectNoCall()
}

func TestCaller(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{User: "alice", Password: "open sesame"})
	var heard atomic.Int64
	config := CallerConfig{
		To: "sip:desk@" + n.Addr().String(), From: "+15550123", User: "alice", Password: "wrong", Codec: media.PCMA,
		OnFrame: func(_ time.Time, _ *rtp.Header, frame []byte) { heard.Add(int64(len(frame))) },
	}
	if _, err := Call(t.Context(), config); err == nil {
		t.Fatal("a wrong password got in")
	} else {
		expectText(t, err.Error(), "403")
	}
	n.expectNoCall()

	config.Password = "open sesame"
	caller, err := Call(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	leg := n.nextCall()
	expectSignals(t, leg, call.Connected)
	receive(t, caller.Play(speech(leg.Format(), 3)[:170]))
	expectTone(t, leg, 3)
	leg.Write(nil)
	eventually(t, "a frame", func() bool { return heard.Load() == 160 })
	if err := caller.Press("#"); err != nil || receive(t, leg.Signals()).Digit != '#' {
		t.Errorf("no key; error: %v", err)
	}
	for _, held := range []bool{true, false} {
		if err := caller.Hold(held); err != nil {
			t.Fatal(err)
		}
	}
	caller.Close()
	expectSignals(t, leg, call.Held, call.Unheld, call.HungUp)
}

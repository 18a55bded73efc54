package rtc

import (
	"testing"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/call/legtest"
	"github.com/callengine/callengine/internal/line/media"
)

type phone struct{ *Client }

func (p phone) HangUp()     { p.Close() }
func (p phone) Ended() bool { return len(p.Signals()) > 0 && (<-p.Signals()).Kind == call.HungUp }

func TestContract(t *testing.T) {
	for _, codec := range []media.Codec{media.Opus, media.PCMU} {
		t.Run(codec.String(), func(t *testing.T) {
			legtest.Run(t, func(t *testing.T, hear func([]byte)) (call.Leg, legtest.Phone) {
				decoder := codec.NewDecoder()
				client, offer, err := Offer(t.Context(), ClientConfig{Codec: codec, Loopback: true, Receive: func(p *rtp.Packet) {
					hear(decoder.Decode(nil, p.Payload))
				}})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(client.Close)
				leg, answer, err := listen(t, Config{}).Answer(t.Context(), offer)
				if err == nil {
					err = client.Accept(answer)
				}
				if err != nil {
					t.Fatal(err)
				}
				expect(t, client.Signals(), call.Connected)
				return leg, phone{client}
			})
		})
	}
}

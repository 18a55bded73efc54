package recording

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const payments = `
agents:
  - name: Desk
    voice: marin
    tools:
      - name: pay
        operations:
          - collect: {into: card}
          - http: {url: "http://hooks/pay", body: {card: "{{collected.card}}"}}
    handoffs: [{name: Vault, description: secrets, return: true}]
  - {name: Vault, voice: cedar, private: true}
`

// lateFolder lets a folder be opened inside the bubble of the call that uses it.
type lateFolder struct {
	*Folder
	dir string
}

func (l *lateFolder) Record(sessionID string, format audio.Format) call.Recording {
	l.Folder, _ = Open(l.dir, time.Hour, zerolog.Nop())
	return l.Folder.Record(sessionID, format)
}

func TestKeyedDigitsAndAPrivateStretchAreInNoRecording(t *testing.T) {
	const keyTone = tone.Max - 1
	folder, charged := &lateFolder{dir: t.TempDir()}, make(chan []byte, 1)
	config := calltest.Config{
		Team: calltest.Team(t, payments), Profile: scripted.Standard, Options: call.Options{Recorder: folder}, DivertsCaller: true,
		Webhook: func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			charged <- body
		},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		t := r.T
		r.Reply("Desk", scripted.Do(scripted.Say("Key it in", time.Second), scripted.Call("pay", "{}")))
		r.Ask("I want to pay")
		for _, digit := range "4111#" {
			// A phone's tone starts ahead of the signal that names its key, and outlasts it.
			r.Line.Play(tone.Make(audio.PCMU, keyTone, 200*time.Millisecond))
			time.Sleep(60 * time.Millisecond)
			r.Line.Press(string(digit))
			time.Sleep(300 * time.Millisecond)
		}
		r.RestFor(3 * time.Second)
		if body := <-charged; !strings.Contains(string(body), `"4111"`) {
			t.Fatalf("the service got %s", body)
		}

		r.Reply("Desk", scripted.Do(scripted.Call("handoff_to_vault", "{}")))
		r.Ask("the vault, please")
		r.Reply("Vault", scripted.Do(scripted.Say("Thank you", time.Second), scripted.Call("handoff_to_desk", "{}")))
		r.Ask("my password")
		r.Ask("goodbye")
		r.HangUp()
		must(t, folder.Close(t.Context()))

		vault := tone.ForVoice("cedar")
		if !slices.ContainsFunc(r.Line.Heard(), func(s calltest.Sound) bool { return s.Tone == vault }) {
			t.Error("the caller never heard the private agent")
		}
		// Each utterance has a tone of its own, and the third was the password.
		got, said := listen(t, read(t, folder.Folder, r.Call.ID())), []int{tone.FirstFree, tone.FirstFree + 1, tone.FirstFree + 3}
		if !slices.Equal(got.left, said) || !slices.Equal(got.right, []int{tone.ForVoice("marin")}) {
			t.Errorf("the recording is %v, want %v on the left and only the desk on the right", got, said)
		}
	})
}

package scripted_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const (
	ms       = time.Millisecond
	modelURL = "ws://model/v1/realtime?model=m"
	setup    = `{"type":"session.update","session":{"type":"realtime","instructions":"Be brief.","audio":{
		"input":{"format":{"type":"audio/pcmu"},"transcription":{"model":"t"}},
		"output":{"format":{"type":"audio/pcmu"},"voice":"marin"}}}}`
	respond = `{"type":"response.create"}`
	cancel  = `{"type":"response.cancel"}`
)

// serverSchema is nil without the conformance data.
var serverSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	folder := os.Getenv("CALLENGINE_CONFORMANCE")
	if folder == "" {
		return nil, nil
	}
	return jsonschema.NewCompiler().Compile(filepath.Join(folder, "openai", "server-event.schema.json"))
})

// event is a server event, without its null members.
type event struct {
	body map[string]any
	at   time.Time
}

// get follows a path such as "response.output.0.status".
func (e event) get(path string) string {
	var v any = e.body
	for key := range strings.SplitSeq(path, ".") {
		switch parent := v.(type) {
		case map[string]any:
			v = parent[key]
		case []any:
			v = parent[key[0]-'0']
		}
	}
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

func dropNulls(v any) {
	switch v := v.(type) {
	case map[string]any:
		for key, member := range v {
			if member == nil {
				delete(v, key)
			}
			dropNulls(member)
		}
	case []any:
		for _, element := range v {
			dropNulls(element)
		}
	}
}

type events []event

func (all events) of(kind string) events {
	return slices.DeleteFunc(slices.Clone(all), func(e event) bool { return e.get("type") != kind })
}

// each is the value at a path of every event, joined by spaces.
func (all events) each(path string) string {
	var values []string
	for _, e := range all {
		values = append(values, e.get(path))
	}
	return strings.Join(values, " ")
}

func (all events) sound() []byte {
	var sound []byte
	for _, e := range all.of("response.output_audio.delta") {
		sound, _ = base64.StdEncoding.AppendDecode(sound, []byte(e.get("delta")))
	}
	return sound
}

// world is a server on a network, in virtual time.
type world struct {
	*testing.T
	server  *scripted.Server
	network *memnet.Network
}

func inWorld(t *testing.T, options scripted.Options, test func(w world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := world{t, scripted.New(options), memnet.New()}
		w.network.Serve("model", w.server)
		defer w.network.Close()
		defer w.server.Close()
		test(w)
	})
}

// inSession runs a test on one recorded session that has been set up.
func inSession(t *testing.T, options scripted.Options, test func(c *client)) {
	t.Helper()
	options.Record = true
	inWorld(t, options, func(w world) {
		c := w.connect(nil)
		c.ask(setup)
		test(c)
	})
}

func always(reply scripted.Reply) scripted.Script {
	return func(scripted.Context) scripted.Reply { return reply }
}

// client speaks the protocol with no help from the engine's own client.
type client struct {
	world
	conn *websocket.Conn

	mu     sync.Mutex
	unread events
	err    error
}

func (w world) dial(url string, header http.Header) (*websocket.Conn, int) {
	conn, response, _ := websocket.Dial(w.Context(), url, &websocket.DialOptions{HTTPClient: w.network.Client(), HTTPHeader: header})
	return conn, response.StatusCode
}

func (w world) connect(header http.Header) *client {
	conn, status := w.dial(modelURL, header)
	if conn == nil {
		w.Fatalf("refused with %d", status)
	}
	conn.SetReadLimit(-1)
	c := &client{world: w, conn: conn}
	go func() {
		defer func() { _ = conn.CloseNow() }()
		for c.read() {
		}
	}()
	return c
}

func (c *client) read() bool {
	_, message, err := c.conn.Read(context.Background())
	e := event{at: time.Now()}
	if err == nil {
		err = json.Unmarshal(message, &e.body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		dropNulls(e.body)
		c.unread = append(c.unread, e)
	}
	return err == nil
}

// lost is why the socket closed, if it has.
func (c *client) lost() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *client) send(messages ...string) {
	c.Helper()
	for _, message := range messages {
		if err := c.conn.Write(c.Context(), websocket.MessageText, []byte(message)); err != nil {
			c.Fatal(err)
		}
	}
}

// wait returns the events that have come after d more, and checks each against
// the published schema if that is at hand.
func (c *client) wait(d time.Duration) events {
	c.Helper()
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	got := c.unread
	c.unread = nil
	c.mu.Unlock()
	schema, err := serverSchema()
	if err != nil {
		c.Fatal(err)
	}
	for _, e := range got {
		if schema != nil && schema.Validate(e.body) != nil {
			c.Errorf("not in the server schema: %.600v", e.body)
		}
	}
	return got
}

// ask sends events and returns all that follows.
func (c *client) ask(messages ...string) events {
	c.Helper()
	c.send(messages...)
	return c.wait(20 * time.Second)
}

func (c *client) record() scripted.Record { return c.server.Records()[0] }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func encoded(id int, d time.Duration) string {
	return base64.StdEncoding.EncodeToString(tone.Make(audio.PCMU, id, d))
}

func sound(id int, d time.Duration) string {
	return `{"type":"input_audio_buffer.append","audio":"` + encoded(id, d) + `"}`
}

func create(item string) string { return `{"type":"conversation.item.create","item":` + item + `}` }

func userText(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"type":"message","role":"user","content":[{"type":"input_text","text":%q}]}`, id, text)
}

func update(members string) string {
	return `{"type":"session.update","session":{"type":"realtime",` + members + `}}`
}

func truncate(id string, end time.Duration) string {
	return fmt.Sprintf(`{"type":"conversation.item.truncate","item_id":%q,"content_index":0,"audio_end_ms":%d}`, id, end.Milliseconds())
}

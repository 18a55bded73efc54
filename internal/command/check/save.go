package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/text/jsonvalue"
)

// soundStub stands for any sound: three silent samples, so that a replay still sees that there was some.
const soundStub = "AAAAAAAA"

type object = map[string]any

// recorder holds one model's traffic, in the forms that internal/testkit/traffic reads.
type recorder struct {
	mu      sync.Mutex
	sockets []*socketLog
	chats   []object
}

type socketLog struct {
	lines []byte
	used  bool // a spare connection never is
}

func (r *recorder) write(folder, model string) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stem := filepath.Join(folder, url.QueryEscape(model))
	for i, log := range slices.DeleteFunc(slices.Clone(r.sockets), func(log *socketLog) bool { return !log.used }) {
		err = errors.Join(err, os.WriteFile(fmt.Sprintf("%s-%02d.jsonl", stem, i+1), log.lines, 0o600))
	}
	if len(r.chats) > 0 {
		cassette, failure := yaml.Marshal(object{"interactions": r.chats})
		err = errors.Join(err, failure, os.WriteFile(stem+"-chats.yaml", cassette, 0o600))
	}
	return err
}

// tap is a transport that tells a recorder of sockets and chats.
type tap struct {
	next http.RoundTripper
	*recorder
}

// secretsOf knows a request's keys from its headers, which are never saved.
func secretsOf(header http.Header) *access.Credentials {
	header = header.Clone()
	header.Del("Content-Type")
	header.Del("Accept")
	return access.New(header.Get("Api-Key")+header.Get("X-Goog-Api-Key"), "", header)
}

// Tap makes it a socket.Tapper.
func (t tap) Tap(header http.Header) func(bool, []byte) {
	log, secrets := &socketLog{}, secretsOf(header)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sockets = append(t.sockets, log)
	return func(fromServer bool, message []byte) {
		from := "client"
		if fromServer {
			from = "server"
		}
		event, _ := jsonvalue.Decode[any](message) // what is not JSON could be sound, and is kept as null
		line := jsonvalue.Must(struct {
			From  string `json:"from"`
			Event any    `json:"event"`
		}{from, scrub(event, secrets)})
		t.mu.Lock()
		defer t.mu.Unlock()
		log.lines, log.used = append(append(log.lines, line...), '\n'), log.used || !fromServer
	}
}

// scrub takes the keys and the sound out of a JSON value, in place.
func scrub(value any, secrets *access.Credentials) any {
	switch value := value.(type) {
	case string:
		return secrets.Hide(value)
	case []any:
		for i, item := range value {
			value[i] = scrub(item, secrets)
		}
	case object:
		delete(value, "client_secret")
		kind, _ := value["type"].(string)
		for name, member := range value {
			text, _ := member.(string)
			if text != "" && (name == "audio" || name == "delta" && strings.HasSuffix(kind, "audio.delta") || name == "data" && kind == "") {
				value[name] = soundStub
			} else {
				value[name] = scrub(member, secrets)
			}
		}
	}
	return value
}

func (t tap) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || !strings.HasSuffix(request.URL.Path, "/chat/completions") || request.GetBody == nil {
		return response, err
	}
	var asked any
	if body, err := request.GetBody(); err == nil {
		_ = json.NewDecoder(body).Decode(&asked) // the client has just written it
	}
	secrets, address := secretsOf(request.Header), url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}
	response.Body = &chatBody{ReadCloser: response.Body, keep: func(answer string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.chats = append(t.chats, object{
			"request":  object{"uri": address.String(), "parsed_body": scrub(asked, secrets)},
			"response": object{"status": object{"code": response.StatusCode}, "body": object{"string": secrets.Hide(answer)}},
		})
	}}
	return response, nil
}

// chatBody keeps an answer that was read to its end. One that the client
// cancelled would replay as a server that broke off.
type chatBody struct {
	io.ReadCloser
	read bytes.Buffer
	keep func(answer string) // nil once called
}

func (b *chatBody) Read(p []byte) (int, error) {
	const lastLine = "data: [DONE]\n"
	n, err := b.ReadCloser.Read(p)
	b.read.Write(p[:n])
	fresh := b.read.Bytes()[max(0, b.read.Len()-n-len(lastLine)):]
	if b.keep != nil && (errors.Is(err, io.EOF) || bytes.Contains(fresh, []byte(lastLine))) {
		b.keep(b.read.String())
		b.keep = nil
	}
	return n, err
}

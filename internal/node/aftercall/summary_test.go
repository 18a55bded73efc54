package aftercall

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/node/store"
)

func TestABackchannelIsNeitherRecalledNorSummedUp(t *testing.T) {
	record := store.Record{Transcript: []store.Message{{Role: "assistant", Text: "I can cancel it."}, {Role: "user", Text: "Yes.", Backchannel: true}}}
	if said := spoken(record); said != nil {
		t.Errorf("of a caller who took no turn: %v", said)
	}
	record.Transcript = append(record.Transcript, store.Message{Role: "user", Text: "Keep it."})
	if said := spoken(record); len(said) != 2 || said[1].Text != "Keep it." {
		t.Errorf("got %v", said)
	}
}

func TestSummariesOnAHostedModel(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	renew := func(key string) {
		if err := os.WriteFile(token, []byte(key), 0o600); err != nil {
			t.Error(err)
		}
	}
	renew("first-token")
	t.Setenv("PROJECT", "p1")
	keys := `summaries: {url: "URL/v1?api-version=1", model: small, api_key_file: "` + token + `", auth: bearer,
  headers: {X-Project: "{{env.PROJECT}}"}, options: {temperature: 0, stream_options: {include_usage: true}}}`
	r := newRig(t, "", keys, func(n int, request *http.Request) (int, string) {
		switch given := request.Header.Get("Authorization"); {
		case n == 1:
			renew("second-token")
			return http.StatusUnauthorized, `{"error":{"message":"Expired: ` + given + `"}}`
		case n == 2:
			return http.StatusBadGateway, `{"error":{"message":"Cannot read: my pin is 4417"}}`
		case given != "Bearer second-token" || request.Header.Get("X-Project") != "p1" || request.URL.RawQuery != "api-version=1":
			return http.StatusBadRequest, ""
		}
		return http.StatusOK, `{"choices":[{"message":{"content":[{"type":"text","text":"<think>Hm.</think> Wants a refund."}]}}]}`
	})
	r.work(Config{})
	r.finish("a", map[string]any{"contact": "ada"}, "my pin is 4417", "Thanks.")
	r.drained()
	if told := r.recall("Brief", "ada", ""); !strings.HasSuffix(told[0], "\"\"\"\nWants a refund.\n\"\"\"") {
		t.Errorf("told %q", told)
	}
	if sent := r.sent()[0]; !strings.HasPrefix(sent, "/v1/chat/completions") || !strings.Contains(sent, `"temperature":0`) || strings.Contains(sent, "stream") {
		t.Errorf("sent %s", sent)
	}
	if !r.logged("Expired: Bearer [key]") || r.logged("-token") || r.logged("pin is") {
		t.Error("the log lacks the server's words, or has a token or the call")
	}
}

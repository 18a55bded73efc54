package access

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/llm"
)

func TestAKeyFileIsReadEachTimeAsUsersSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	c := New("", path, http.Header{"openai-project": {"p1"}})
	if _, err := c.Header("api-key"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no file: %v", err)
	}
	for _, test := range []struct{ content, key, refusal string }{
		{"first-token\n", "first-token", ""},
		{"\ufeffsecond-token\r\n", "second-token", ""},
		{"Bearer third-token", "third-token", ""},
		{" \n", "", "is empty"},
		{`"quoted-token"`, "", "no quotes"},
		{"{\n  accessToken: token\n}", "", "alone"},
		{"\xff\xfet\x00o\x00", "", "UTF-8"},
		{strings.Repeat("x", maxKeyFile+1), "", "alone"},
	} {
		if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		header, err := c.Header("api-key", "Authorization")
		if test.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), "quoted-token") {
				t.Errorf("%.20q: got %v", test.content, err)
			}
		} else if got := fmt.Sprint(header, err); got != fmt.Sprintf("map[Api-Key:[%s] Authorization:[Bearer %[1]s] Openai-Project:[p1]] <nil>", test.key) {
			t.Errorf("%q: got %s", test.content, got)
		}
	}
	if got := c.Hide("first-token has expired"); got != "[key] has expired" {
		t.Errorf("an earlier token: %s", got)
	}
}

func TestRedactHidesSecretsAndKeepsMarks(t *testing.T) {
	c := New("sk-proj-0123456789abcdef", "", http.Header{"X-Gateway": {"Basic dXNlcjpwdw=="}, "X-Token": {"gateway-secret"}, "X-Tier": {"flex"}})
	said := "flex: sk-proj-0123456789abcdef, sk-proj-01234… sk-pr******cdef. dXNlcjpwdw== gateway-secret"
	err := c.Redact(&llm.BusyError{Wait: time.Second, Err: fmt.Errorf("%s (%w)", said, llm.ErrContextFull)})
	busy, _ := errors.AsType[*llm.BusyError](err)
	if !strings.HasPrefix(err.Error(), "flex: [key], [key]… [key]. [key] [key] (") || busy == nil || busy.Wait != time.Second ||
		!errors.Is(err, llm.ErrContextFull) || errors.Is(err, llm.ErrPermanent) || errors.Unwrap(busy.Err) != nil {
		t.Errorf("got %#v", err)
	}
}

func TestHideKnowsAHeadersPartsAndAKeysSpellings(t *testing.T) {
	c := New("ab/cd+ef/0123456789==", "", http.Header{
		"Cookie": {"session=0f1e2d3c4b5a6978; theme=dark"}, "X-Pass": {"correct horse battery"}, "X-Title": {"Corner Shop"},
	})
	for said, want := range map[string]string{
		"bad cookie session=0f1e2d3c4b5a6978; theme=dark": "bad cookie [key]",
		"no session 0f1e2d3c4b5a6978":                     "no session [key]",
		"not correct horse battery":                       "not [key]",
		"The Shop is open.":                               "The Shop is open.",
		`{"key":"ab\/cd+ef\/0123456789=="}`:               `{"key":"[key]"}`,
		`{"key":"ab/cd\u002Bef/0123456789=="}`:            `{"key":"[key]"}`,
		"/login?key=ab%2Fcd%2Bef%2F0123456789%3D%3D":      "/login?key=[key]",
	} {
		if got := c.Hide(said); got != want {
			t.Errorf("%s: got %s, want %s", said, got, want)
		}
	}
}

func TestBusyFindsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			header, value, message string
			want                   time.Duration
		}{
			{"Retry-After", "4", "try again in 9s", 4 * time.Second},
			{"Retry-After-Ms", "250", "", 250 * time.Millisecond},
			{"Retry-After", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat), "", time.Minute},
			{"Retry-After", "1e99", "", longestWait},
			{"Retry-After", "NaN", "Please try again in 5.2s. Visit", 5200 * time.Millisecond},
			{"", "", "Please try again in 1m3s.", 63 * time.Second},
			{"", "", "Please try again in 174ms.", 174 * time.Millisecond},
			{"", "", "Please retry after 6 seconds.", 6 * time.Second},
			{"", "", "Please try again later.", 0},
		} {
			if got := Busy(errors.New(test.message), http.Header{test.header: {test.value}}).Wait; got != test.want {
				t.Errorf("%+v: got %v", test, got)
			}
		}
	})
}

func TestMergeGoesIntoMappingsAndChangesNeither(t *testing.T) {
	request := map[string]any{"a": map[string]any{"b": 1, "c": 2}, "d": []int{1}}
	merged := Merge(request, map[string]any{"a": map[string]any{"c": nil, "e": 3}, "d": []int{2}})
	if got := fmt.Sprint(merged, request); got != "map[a:map[b:1 c:<nil> e:3] d:[2]] map[a:map[b:1 c:2] d:[1]]" {
		t.Error(got)
	}
}

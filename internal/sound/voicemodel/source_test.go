package voicemodel

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
)

func teamOf(detector agents.Detector, providers ...string) *agents.Team {
	team := &agents.Team{Detector: detector}
	for _, provider := range providers {
		team.Models = append(team.Models, &agents.Model{Provider: provider})
	}
	return team
}

var needy = teamOf(agents.DetectVoice, "scripted", "openai")

func weights(t *testing.T) (path string, file []byte) {
	if path = os.Getenv("CALLENGINE_VOICE_MODEL"); path == "" || path == None {
		t.Skip("CALLENGINE_VOICE_MODEL names no file")
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, file
}

// rig is a server on loopback in the makers' place, and an empty cache.
type rig struct {
	*httptest.Server
	origin   origin
	requests atomic.Int32
	log      bytes.Buffer
}

func newRig(t *testing.T, handler http.HandlerFunc) *rig {
	r := &rig{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		handler(w, request)
	}))
	t.Cleanup(r.Close)
	r.origin = origin{url: r.URL, sha256: makersSHA256, folder: filepath.Join(t.TempDir(), "callengine")}
	return r
}

func serving(file []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(file) }
}

func (r *rig) open(t *testing.T, log zerolog.Logger) *Source {
	s, err := Open(Fetch, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.origin = &r.origin
	return s
}

// start gives a new source some teams, and waits for any fetch.
func (r *rig) start(t *testing.T, teams ...*agents.Team) *Source {
	s := r.open(t, zerolog.New(&r.log))
	for _, team := range teams {
		s.Serve(team)
		s.fetching.Wait()
	}
	return s
}

func (r *rig) cache() []string {
	files, _ := filepath.Glob(filepath.Join(r.origin.folder, "*"))
	return files
}

func TestFetchesOnceThenUsesTheCache(t *testing.T) {
	_, file := weights(t)
	r := newRig(t, serving(file))
	for range 2 {
		if r.start(t, needy, needy).Model() == nil || r.requests.Load() != 1 {
			t.Fatalf("after %d requests the log is %s", r.requests.Load(), &r.log)
		}
	}
	if err := os.WriteFile(r.origin.path(), file[:1000], 0o600); err != nil {
		t.Fatal(err)
	}
	if r.start(t, needy).Model() == nil || r.requests.Load() != 2 {
		t.Fatalf("a damaged cache was not replaced: %s", &r.log)
	}
	if kept, _ := os.ReadFile(r.origin.path()); !bytes.Equal(kept, file) {
		t.Errorf("the cache holds %d bytes", len(kept))
	}
}

func TestSeveralShareACache(t *testing.T) {
	_, file := weights(t)
	release := make(chan struct{})
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		<-release
		serving(file)(w, request)
	})
	var sources []*Source
	for range 4 {
		s := r.open(t, zerolog.Nop())
		s.Serve(needy) // returns, though the server has not answered
		if sources = append(sources, s); s.Model() != nil {
			t.Error("a model came from nowhere")
		}
	}
	close(release)
	for _, s := range sources {
		if s.fetching.Wait(); s.Model() == nil {
			t.Error("one of them has no model")
		}
	}
	if _, err := r.origin.cached(); err != nil || len(r.cache()) != 1 {
		t.Errorf("the cache holds %v: %v", r.cache(), err)
	}
}

func TestAFailedFetchIsExplainedOnceAndLeavesNothing(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"SHA-256":      serving([]byte("another file")),
		"answered 404": http.NotFound,
		"broke off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "2204103")
			_, _ = w.Write(make([]byte, 1000))
		},
		"dial tcp": nil,
	} {
		r := newRig(t, handler)
		if handler == nil {
			r.Close()
		}
		model, log := r.start(t, needy, needy).Model(), r.log.String()
		if model != nil || len(r.cache()) > 0 || strings.Count(log, withoutModel) != 1 || !strings.Contains(log, cause) {
			t.Errorf("%s: the cache holds %v, and the log is %s", cause, r.cache(), log)
		}
	}
}

func TestWithoutAWritableCacheTheModelIsUsedFromMemory(t *testing.T) {
	path, file := weights(t)
	// Root may write to a read-only folder, but nobody can make a folder in a file.
	folders := []string{"", filepath.Join(path, "callengine")}
	if os.Geteuid() > 0 {
		folders = append(folders, filepath.Join(t.TempDir(), "read-only"))
		if err := os.Mkdir(folders[2], 0o555); err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range folders {
		r := newRig(t, serving(file))
		r.origin.folder = folder
		if r.start(t, needy).Model() == nil || !strings.Contains(r.log.String(), "could not be cached") {
			t.Errorf("%q: the log is %s", folder, &r.log)
		}
	}
}

func TestCloseEndsAFetch(t *testing.T) {
	asked := make(chan struct{})
	r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
		close(asked)
		<-request.Context().Done()
	})
	s := r.open(t, zerolog.New(&r.log))
	s.Serve(needy)
	<-asked
	s.Close()
	if strings.Contains(r.log.String(), withoutModel) {
		t.Errorf("stopping was logged as a failure: %s", &r.log)
	}
}

func TestNothingIsFetchedUntilATeamNeedsIt(t *testing.T) {
	r := newRig(t, http.NotFound)
	s := r.start(t, teamOf(agents.DetectVoice, "scripted"), teamOf(agents.DetectLoudness, "openai"), teamOf(agents.DetectProvider, "openai"))
	if r.requests.Load() != 0 || r.log.Len() > 0 {
		t.Fatalf("%d requests, and the log is %s", r.requests.Load(), &r.log)
	}
	s.Serve(needy)
	if s.fetching.Wait(); r.requests.Load() != 1 {
		t.Errorf("%d requests for a team that came later", r.requests.Load())
	}
}

func TestSettingsThatFetchNothing(t *testing.T) {
	for _, setting := range []string{"", None, "None", Fetch} { // the last, because this is a test
		var log bytes.Buffer
		s, err := Open(setting, zerolog.New(&log))
		if err != nil || s.origin != nil {
			t.Fatalf("%q: %v, %v", setting, s, err)
		}
		s.Serve(needy)
		s.Serve(needy)
		if s.Model() != nil || strings.Count(log.String(), withoutModel) != 1 {
			t.Errorf("%q: the log is %s", setting, &log)
		}
	}
	if (*Source)(nil).Model() != nil {
		t.Error("a nil source has a model")
	}
}

func TestAFileIsReadAtOnce(t *testing.T) {
	for path, cause := range map[string]string{"missing.onnx": "missing.onnx", "source.go": "source.go: not the silero_vad.onnx"} {
		if _, err := Open(path, zerolog.Nop()); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	path, _ := weights(t)
	if s, err := Open(path, zerolog.Nop()); s.Model() == nil {
		t.Errorf("no model: %v", err)
	}
}

func TestTheImageHasTheSameModel(t *testing.T) {
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	if err != nil || !bytes.Contains(dockerfile, []byte(makersURL)) || !bytes.Contains(dockerfile, []byte("--checksum=sha256:"+makersSHA256)) {
		t.Errorf("the Dockerfile names another: %v", err)
	}
}

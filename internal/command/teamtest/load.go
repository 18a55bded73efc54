package teamtest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

const (
	maxFileSize = 8 << 20
	defaultTeam = "team.yaml"
)

// Load reads the tests of a file, one for each YAML document. A test that names
// no team gets the given file, or if that is empty the team.yaml beside it.
func Load(path, team string) ([]*Test, error) { return load(path, &loader{fallback: team}) }

// LoadLive is [Load] for real models, of which an `agent` step is an expectation.
func LoadLive(path, team string) ([]*Test, error) {
	return load(path, &loader{fallback: team, live: true})
}

func load(path string, l *loader) ([]*Test, error) {
	l.teams, l.fallback = map[string]*Team{}, cmp.Or(l.fallback, filepath.Join(filepath.Dir(path), defaultTeam))
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 8 MiB; split it", path)
	}
	return l.read(path, data)
}

func (l *loader) read(path string, data []byte) ([]*Test, error) {
	l.reader = &reader{file: path}
	documents, ok := yamlfile.Read(data, func(at *node, _ yamlfile.Fault, message string) { l.fail(at, "%s", message) })
	if !ok {
		return nil, errors.Join(l.problems...)
	} else if len(documents) == 0 {
		return nil, fmt.Errorf("%s: the file is empty; it needs `steps`", path)
	}
	var tests []*Test
	for _, document := range documents {
		tests = append(tests, l.readTest(document))
	}
	if len(l.problems) > 0 {
		return nil, errors.Join(l.problems...)
	}
	return tests, nil
}

// loader reads the tests of one file.
type loader struct {
	*reader
	fallback string
	live     bool
	teams    map[string]*Team // by path; nil for one that did not load
	given    *Team            // if set, the team of every test, which then need not expect anything
	test     *Test            // being read
}

func (l *loader) readTest(document *node) *Test {
	before := len(l.problems)
	if document.Member("agents") != nil {
		l.fail(document, "this is a team, not a conversation; give the conversation files, and the team with --team")
		return nil
	}
	keys := l.section(document, "a conversation", "name", "team", "agent", "userdata", "channel", "from", "to", "dialled", "call_id", "headers", "allow_destination", "now", "env", "trace_values", "steps", "never")
	t := &Test{Name: cmp.Or(l.text(keys["name"]), filepath.Base(l.file)), File: l.file, Line: document.Line, env: map[string]string{}}
	l.test, t.team = t, l.loadTeam(keys["team"], document)
	t.request = call.Request{
		ID: "test", Userdata: l.object(keys["userdata"], "`userdata`"),
		Channel: cmp.Or(l.text(keys["channel"]), "webrtc"), From: l.text(keys["from"]), To: l.text(keys["to"]),
	}
	l.readPhone(keys)
	if n := keys["agent"]; n != nil && l.agent(n) != nil {
		t.request.Agent = n.Text
	}
	if n := keys["now"]; n != nil {
		var err error
		if t.now, err = time.Parse(time.RFC3339, n.Text); err != nil || t.now.Year() < 2000 || t.now.Year() > 2200 {
			l.fail(n, "`now` must be a time from 2000 to 2200, such as 2026-12-25T17:00:00Z")
		}
	}
	if n := keys["env"]; n != nil {
		for _, m := range l.members(n, "`env`") {
			t.env[m.Key.Text] = l.text(m.Value)
		}
	}
	t.hideValues = keys["trace_values"] != nil && !l.flag(keys["trace_values"])
	t.never = l.readEventChecks(keys["never"], "`never`", true)

	t.turns = []*turn{{line: document.Line}}
	for _, step := range items(keys["steps"]) {
		l.readStep(step)
	}
	if l.given == nil && len(l.problems) == before && len(t.never) == 0 && !slices.ContainsFunc(t.turns, l.expects) {
		l.fail(document, "this test expects nothing, so it could not fail; add a step such as `expect: agent.handoff`")
	}
	return t
}

func (l *loader) expects(t *turn) bool { return len(t.checks) > 0 || l.live && len(t.replies) > 0 }

func (l *loader) loadTeam(name, document *node) *Team {
	if l.given != nil {
		return l.given
	}
	path := l.fallback
	if name != nil {
		if path = l.text(name); !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(l.file), path)
		}
	}
	team, tried := l.teams[path]
	if tried {
		return team
	}
	if loaded, err := agents.Load(path); err != nil {
		l.fail(cmp.Or(name, document), "the team does not load (name it with `team` or --team):\n%v", err)
	} else {
		team = Adopt(loaded)
	}
	l.teams[path] = team
	return team
}

func (l *loader) agent(name *node) *agents.Agent {
	team := l.test.team
	if team == nil {
		return nil
	}
	agent := team.Agent(l.text(name))
	if agent == nil {
		l.fail(name, "%s has no agent named %q", team.File, name.Text)
	}
	return agent
}

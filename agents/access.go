package agents

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// Access is what a model or a stage adds to its requests. It holds its maps
// behind pointers, so that a [Model] and a [Stage] can be compared with ==.
type Access struct {
	APIKeyFile string // an absolute path; when it is set, APIKeyEnv is empty
	Bearer     bool   // send the key as a bearer token, not in the provider's key header
	Headers    *Headers

	options *map[string]any
}

// Options is the entry's `options` as JSON values, whose numbers are
// json.Number, or nil. Calls share it, so it must not be changed.
func (a Access) Options() map[string]any {
	if a.options == nil {
		return nil
	}
	return *a.options
}

// Headers is an entry's `headers`. Nil is none.
type Headers struct {
	texts map[string]template.Text
	vars  map[string]any
}

// Fill gives the headers with `env` and `vars` filled in. A variable that is
// empty or not set is an error, which quotes no value.
func (h *Headers) Fill(getenv func(name string) string) (http.Header, error) {
	header := http.Header{}
	if h == nil {
		return header, nil
	}
	for _, name := range slices.Sorted(maps.Keys(h.texts)) {
		value, err := h.texts[name].FillHeader(&template.Scope{Vars: h.vars}, getenv)
		if err != nil {
			return nil, fmt.Errorf("the header %s cannot be filled: %w", name, err)
		}
		header.Set(name, value)
	}
	return header, nil
}

// readAccess also gives the variable that holds the key: none if a file does.
func (l *loader) readAccess(s *section, keyVariable string, reserved []reservation) (Access, string) {
	keyVariable = readKeyVariable(s.get("api_key_env"), keyVariable)
	access := Access{
		APIKeyFile: l.readKeyFile(s.get("api_key_file")),
		Bearer:     s.get("auth").keyword("", "bearer") == "bearer",
		Headers:    l.readModelHeaders(s.get("headers")),
		options:    readOptions(s.get("options"), reserved),
	}
	if access.APIKeyFile != "" {
		s.refuse("api_key_env", "and `api_key_file` both say where the key is; keep one")
		keyVariable = ""
	}
	return access, keyVariable
}

// keyPrefix is how providers' keys and tokens start.
var keyPrefix = regexp.MustCompile(`^(?:(?:sk-|xai-|gsk_|ya29\.)[\w-]{10,}$|sk-proj-|AIza|eyJ|Bearer \S)`)

// readKeyFile does not open the file: a team is checked where its keys are not.
func (l *loader) readKeyFile(s setting) string {
	name := strings.ReplaceAll(readUntemplated(s, ""), `\`, "/")
	switch {
	case name == "":
		return ""
	case !strings.ContainsAny(name, "/.") && keyLike.MatchString(name), keyPrefix.MatchString(name):
		s.fail(codeSecret, "`api_key_file` takes the path of a file that holds the key, such as /run/secrets/token; a key is never written in the team file")
	case strings.HasPrefix(name, "~/"):
		s.fail(codeValue, "only a shell knows what ~ stands for; write the whole path, or one relative to the team file")
	}
	if name = filepath.FromSlash(name); !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(l.team.File), name)
	}
	path, err := filepath.Abs(name)
	if err != nil {
		s.fail(codeFile, "cannot find the folder of the team file: %v; write the whole path", err)
	}
	return path
}

var (
	connectionHeader = regexp.MustCompile(`^(Host|Connection|Upgrade|Keep-Alive|Te|Trailer|Transfer-Encoding|Accept-Encoding|Content-(Length|Type|Encoding)|Sec-Websocket-.*)$`)
	credentialHeader = regexp.MustCompile(`(?i)(^|[-_])(authorization|auth|api[-_]?key|subscription-key|token|secret|password)$`)
)

func (l *loader) readModelHeaders(value setting) *Headers {
	texts := l.readHeaders(value, site{shared: true})
	if len(texts) == 0 {
		return nil
	}
	for _, e := range value.entries() {
		name := headerName(e.key)
		text := texts[name]
		fromEnv := slices.ContainsFunc(text.Refs(), func(r template.Ref) bool { return r.Root == template.RootEnv })
		switch {
		case text.IsZero():
		case connectionHeader.MatchString(name):
			e.key.fail(codeConflict, "the header %s belongs to the connection, and the engine sets it; remove it", quote(name))
		case name == "Openai-Beta" && strings.Contains(text.Source(), "realtime"):
			e.key.fail(codeConflict, "this header asks for the beta of the Realtime API, whose events the engine does not speak; remove it")
		case strings.Contains(text.Source(), "${"):
			e.value.fail(codeTemplate, "${…} is not filled in; write {{env.NAME}}, in quotes")
		case !fromEnv && (credentialHeader.MatchString(name) || keyPrefix.MatchString(text.Source())):
			e.value.fail(codeSecret, "a key is never written in the team file; put it in an environment variable, and write {{env.NAME}} here or name it in `api_key_env`")
		}
	}
	return &Headers{texts: texts, vars: l.team.Vars}
}

package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

const (
	longestName = 100 // bytes
	exampleKey  = "`- {name: analyst, sha256: HASH, scopes: [read]}`"
)

// reader collects a file's keys, and all of its mistakes. It quotes no value, since one may be a key itself.
type reader struct {
	path     string
	keys     map[hash]*Key
	mistakes []error
}

func readFile(path string) (map[hash]*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--api-keys: %w", err)
	}
	r := reader{path: path, keys: map[hash]*Key{}}
	documents, ok := yamlfile.Read(data, func(at *yamlfile.Node, _ yamlfile.Fault, message string) { r.fail(at, "%s", message) })
	if ok && len(documents) == 0 { // as a file is for a moment while it is being saved
		return nil, fmt.Errorf("%s is empty: list keys as %s, or write [] for none", path, exampleKey)
	}
	for _, list := range documents {
		if list.Kind != yamlfile.List {
			r.fail(list, "the file must be a list of keys, each as %s", exampleKey)
		}
		for _, item := range list.Items {
			r.readKey(item)
		}
	}
	return r.keys, errors.Join(r.mistakes...)
}

func (r *reader) fail(at *yamlfile.Node, format string, args ...any) {
	r.mistakes = append(r.mistakes, fmt.Errorf("%s:%d: %s", r.path, at.Line, fmt.Sprintf(format, args...)))
}

func (r *reader) readKey(item *yamlfile.Node) {
	if item.Kind != yamlfile.Map {
		r.fail(item, "write each key as %s", exampleKey)
		return
	}
	for _, pair := range item.Pairs {
		if !slices.Contains([]string{"name", "sha256", "scopes"}, pair.Key.Text) {
			r.fail(pair.Key, "a key has only `name`, `sha256` and `scopes`, in lower case; put several scopes between [ ]")
			return
		}
	}
	name, sum, scopes := item.Member("name"), item.Member("sha256"), item.Member("scopes")
	if name == nil || sum == nil || scopes == nil {
		r.fail(item, "a key needs `name`, `sha256` and `scopes`, as in %s", exampleKey)
		return
	}
	key := newKey(r.readName(name), r.readScopes(scopes))
	decoded, err := hex.DecodeString(strings.TrimSpace(sum.Text))
	switch {
	case err != nil || len(decoded) != sha256.Size:
		r.fail(sum, "`sha256` must be the 64 hex digits that `printf %%s \"$KEY\" | sha256sum` prints, and never the key itself")
	case hash(decoded) == sha256.Sum256(nil) || hash(decoded) == sha256.Sum256([]byte("\n")):
		r.fail(sum, "this is the hash of an empty key; was its variable set?")
	case r.keys[hash(decoded)] != nil:
		r.fail(sum, "the key %q has this hash too; give each client a key of its own", r.keys[hash(decoded)].Name)
	default:
		r.keys[hash(decoded)] = key
	}
}

func (r *reader) readName(value *yamlfile.Node) string {
	name := strings.TrimSpace(value.Text)
	if value.Kind != yamlfile.Scalar || name == "" || len(name) > longestName || strings.ContainsFunc(name, unicode.IsControl) {
		r.fail(value, "`name` must be one line of text, of at most %d bytes", longestName)
	}
	return name
}

// readScopes takes a list, or one text such as "call, read".
func (r *reader) readScopes(value *yamlfile.Node) (scopes Scopes) {
	items, known := value.Items, true
	if value.Kind == yamlfile.Scalar {
		items = []*yamlfile.Node{value}
	}
	for _, item := range items {
		known = known && item.Kind == yamlfile.Scalar
		for name := range strings.FieldsSeq(strings.ReplaceAll(item.Text, ",", " ")) {
			scope, ok := scopeNamed(name)
			scopes, known = scopes|scope, known && ok
		}
	}
	if !known || scopes == 0 {
		r.fail(value, "`scopes` must list one or more of these, and nothing else: %s", strings.Join(scopeNames, ", "))
	}
	return scopes
}

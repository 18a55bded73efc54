package agents

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
)

// Webhook is an address that is sent a team's events as they happen.
type Webhook struct {
	Line    int
	Name    string   // the same for as long as its URL and types are written the same
	Types   []string // empty for all
	Request *template.Request
}

func (l *loader) readWebhooks(value setting) (hooks []Webhook) {
	for _, item := range value.list() {
		s := item.section("a webhook")
		url := s.require("url", "where the events go")
		hook := Webhook{Line: item.Line, Types: readEventTypes(s.get("types")), Request: &template.Request{
			Method: http.MethodPost, URL: l.readURL(url, site{shared: true}),
			SecretEnv: readSecretVariable(s.require("secret_env", "the environment variable that holds the secret which signs them")),
			Timeout:   s.get("timeout").duration(10*time.Second, time.Millisecond, 10*time.Minute),
		}}
		s.close()
		address := url.word("")
		hook.Name = address + " " + strings.Join(hook.Types, ",")
		if address != "" && slices.ContainsFunc(hooks, func(other Webhook) bool { return other.Name == hook.Name }) {
			item.fail(codeDuplicate, "another webhook has the same `url` and `types`; remove one")
		}
		hooks = append(hooks, hook)
	}
	return hooks
}

func readEventTypes(value setting) (types []string) {
	for _, item := range value.list() {
		name := strings.ToLower(item.word(""))
		if !slices.Contains(event.Types(), name) {
			item.fail(codeUnknownName, "there is no event of the type %s; %s", quote(name), item.report.suggest(name, event.Types()))
		}
		types = append(types, name)
	}
	if value.given() && len(value.Items) == 0 && value.Text == "" {
		value.fail(codeValue, "`types` lists nothing; name some, or leave it out to send every event")
	}
	slices.Sort(types)
	return slices.Compact(types)
}

func readSecretVariable(s setting) string {
	name := s.word("")
	if name != "" && (!variableName.MatchString(name) || keyLike.MatchString(name) || strings.HasPrefix(name, "whsec_")) {
		s.fail(codeSecret, "`secret_env` takes the bare name of an environment variable, such as WEBHOOK_SECRET; a secret is never written in the team file")
	}
	return name
}

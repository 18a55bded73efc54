package agents_test

import (
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
)

func TestMistakesInWebhooksAreNamed(t *testing.T) {
	const hook = `{url: "https://crm.example/events", secret_env: SECRET`
	for keys, want := range map[string]string{
		`webhooks: [{url: "https://crm.example"}]`:                               "needs `secret_env`",
		`webhooks: [{secret_env: SECRET}, {secret_env: SECRET}]`:                 "needs `url`",
		`webhooks: [{url: crm.example, secret_env: SECRET}]`:                     "must start with http",
		`webhooks: [{url: "https://crm.example", secret_env: whsec_abc}]`:        "a secret is never written",
		`webhooks: [{url: "https://a.example/{{userdata.x}}", secret_env: S}]`:   "only `env` and `vars`",
		`webhooks: [{url: "{{vars.missing}}/x", secret_env: S}]`:                 "is not in `vars`",
		`webhooks: [` + hook + `, types: [agent.handof]}]`:                       `did you mean "agent.handoff"`,
		`webhooks: [` + hook + `, types: []}]`:                                   "lists nothing",
		`webhooks: [` + hook + `}, ` + hook + `}]`:                               "the same `url` and `types`",
		`on_failure: [{http: {url: "https://crm.example", secret_env: SECRET}}]`: "only in `on_end`",
	} {
		_, err := agents.Parse("team.yaml", []byte("models: {main: {provider: scripted}}\nagents: [{name: Desk, instructions: Help.}]\n"+keys))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", keys, err, want)
		}
	}
}

package aftercall

import (
	"fmt"
	"net/http"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/webhook"
)

// CheckSecrets finds a webhook or an on_end request that could not be sent, before any call needs it.
func CheckSecrets(team *agents.Team, getenv func(string) string) error {
	for _, operation := range team.OnEnd {
		if operation.HTTP != nil && operation.HTTP.SecretEnv != "" {
			if _, err := webhook.ReadSecret(operation.HTTP.SecretEnv, getenv); err != nil {
				return fmt.Errorf("%s:%d: %w", team.File, operation.Line, err)
			}
		}
	}
	for _, hook := range team.Webhooks {
		_, err := webhook.ReadSecret(hook.Request.SecretEnv, getenv)
		if err == nil {
			_, err = hook.Request.Build(&template.Scope{Vars: team.Vars})
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", team.File, hook.Line, err)
		}
	}
	return nil
}

// sign does nothing if no variable is named.
func (w *Worker) sign(request *http.Request, secretEnv, id string) error {
	if secretEnv == "" {
		return nil
	}
	secret, err := webhook.ReadSecret(secretEnv, w.Getenv)
	if err != nil {
		return err
	}
	return secret.Sign(request, id)
}

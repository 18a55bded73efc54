package teamtest

import (
	"os"
	"slices"
	"sync"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// standIns are tried in order for a variable: as any text, as the start of a URL, and as a port.
var standIns = []string{"test", "https://webhook.test", "1"}

var environment sync.Mutex

// lendEnvironment sets each variable that the team reads to the test's value or
// to a stand-in, until restore. A real one could be a key, and a failure may print it.
func (t *Team) lendEnvironment(values map[string]string) (restore func()) {
	requests, names := requestsOf(t.Team), map[string]bool{}
	for _, request := range requests {
		for _, name := range variablesOf(request.Refs()) {
			names[name] = true
		}
	}
	if len(names) == 0 {
		return func() {}
	}
	environment.Lock()
	saved := map[string]string{}
	for name := range names {
		if value, set := os.LookupEnv(name); set {
			saved[name] = value
		}
		_ = os.Setenv(name, standIns[0])
	}
	for _, request := range requests {
		t.completeURL(request)
	}
	for name := range values {
		if names[name] {
			_ = os.Setenv(name, values[name])
		}
	}
	return func() {
		defer environment.Unlock()
		for name := range names {
			if value, set := saved[name]; set {
				_ = os.Setenv(name, value)
			} else {
				_ = os.Unsetenv(name)
			}
		}
	}
}

// completeURL looks for a stand-in with which a request's address is valid.
func (t *Team) completeURL(request *template.Request) {
	valid := func() bool {
		_, err := (&template.Request{Method: request.Method, URL: request.URL}).Build(&template.Scope{Vars: t.Vars})
		return err == nil
	}
	for _, name := range variablesOf(request.URL.Refs()) {
		for _, value := range append(slices.Clone(standIns[1:]), os.Getenv(name)) {
			if valid() {
				return
			}
			_ = os.Setenv(name, value)
		}
	}
}

func variablesOf(refs []template.Ref) []string {
	var names []string
	for _, ref := range refs {
		if ref.Root == template.RootEnv && len(ref.Path) > 0 {
			names = append(names, ref.Path[0])
		}
	}
	return names
}

func requestsOf(team *agents.Team) (requests []*template.Request) {
	eachOperation(team, func(_ string, operation agents.Operation) {
		if operation.HTTP != nil {
			requests = append(requests, operation.HTTP)
		}
	})
	return requests
}

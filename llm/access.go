package llm

import "net/http"

// Access is what a hosted model may need besides its address and key. A config
// holds it by a pointer, which may be nil. It must not change once it is in use.
type Access struct {
	// APIKeyFile holds the key in place of the config's APIKey. It is read for
	// each connection or request, so that a token can be renewed.
	APIKeyFile string
	// Bearer sends the key as a bearer token, such as Entra's or Vertex AI's,
	// where the provider's default is a key header.
	Bearer bool
	// Header goes with each connection or request. Its values are kept out of errors.
	Header http.Header
	// Options are JSON values, merged into a session's configuration or a
	// request's body. In a request, a nil takes a key out.
	Options map[string]any
}

package providers

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

const providerScripted = "scripted"

// table has a row for each `provider` of a team file.
var table = map[string]provider{
	"openai":         (*Pool).openAI,
	"xai":            (*Pool).xAI,
	"gemini":         (*Pool).gemini,
	"cascade":        (*Pool).cascade,
	providerScripted: (*Pool).scripted,
}

// provider checks an entry against the node's environment, and connects to
// nothing. Each of its errors goes on from "the model NAME".
type provider func(*Pool, *agents.Model) (maker, []error)

// maker makes a model once the whole team has passed. other gives another of
// the team's models. A model with a Close method is closed when it is replaced.
type maker func(other func(*agents.Model) llm.Model) llm.Model

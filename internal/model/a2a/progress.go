package a2a

import (
	"cmp"
	"maps"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// progress is what a remote agent has reported of one task. Streams and
// snapshots repeat one another, so it gives each of the agent's words once.
type progress struct {
	taskID    sdk.TaskID
	contextID string
	state     sdk.TaskState
	data      map[string]any // its data parts, merged

	messages  map[string]bool // by ID
	artifacts map[sdk.ArtifactID]*artifact
	order     []*artifact
}

type artifact struct {
	text  []byte
	given string // the text as it was last given out
}

func newProgress(contextID string) *progress {
	return &progress{contextID: contextID, data: map[string]any{}, messages: map[string]bool{}, artifacts: map[sdk.ArtifactID]*artifact{}}
}

func (p *progress) working() bool {
	return p.state == sdk.TaskStateSubmitted || p.state == sdk.TaskStateWorking
}

// failed includes a wish for credentials, which no caller can give.
func (p *progress) failed() bool {
	return p.state.Terminal() && p.state != sdk.TaskStateCompleted || p.state == sdk.TaskStateAuthRequired
}

// take returns the new words of an event.
func (p *progress) take(event sdk.Event) []string {
	info := event.TaskInfo()
	p.contextID = cmp.Or(info.ContextID, p.contextID)
	switch event := event.(type) {
	case *sdk.Message:
		p.state = sdk.TaskStateInputRequired
		return []string{p.read(event.Parts)}
	case *sdk.Task:
		p.taskID = info.TaskID
		for _, a := range event.Artifacts {
			p.store(a, false)
		}
		return p.takeStatus(event.Status)
	case *sdk.TaskStatusUpdateEvent:
		p.taskID = info.TaskID
		return p.takeStatus(event.Status)
	case *sdk.TaskArtifactUpdateEvent:
		if p.store(event.Artifact, event.Append); event.LastChunk {
			return p.newArtifactText()
		}
	}
	return nil
}

func (p *progress) takeStatus(status sdk.TaskStatus) (words []string) {
	if p.state = status.State; p.failed() {
		return nil // its message is for developers
	}
	if !p.working() { // until then an artifact may end in mid-word
		words = p.newArtifactText()
	}
	if m := status.Message; m != nil && m.Role != sdk.MessageRoleUser && (m.ID == "" || !p.messages[m.ID]) {
		p.messages[m.ID] = true
		words = append(words, p.read(m.Parts))
	}
	return words
}

func (p *progress) store(reported *sdk.Artifact, appended bool) {
	if reported == nil {
		return
	}
	a := p.artifacts[reported.ID]
	if a == nil {
		a = &artifact{}
		p.artifacts[reported.ID], p.order = a, append(p.order, a)
	}
	if !appended {
		a.text = a.text[:0]
	}
	a.text = append(a.text, strings.Join(p.texts(reported.Parts), "")...) // its parts are a stream's chunks
}

func (p *progress) newArtifactText() (words []string) {
	for _, a := range p.order {
		if string(a.text) != a.given {
			text := string(a.text)
			words, a.given = append(words, strings.TrimPrefix(text, a.given)), text
		}
	}
	return words
}

func (p *progress) read(parts sdk.ContentParts) string { return strings.Join(p.texts(parts), " ") }

// texts returns the text parts, and keeps the data of the others.
func (p *progress) texts(parts sdk.ContentParts) (texts []string) {
	for _, part := range parts {
		if part == nil {
			continue
		}
		if data, ok := part.Data().(map[string]any); ok {
			maps.Copy(p.data, data)
		}
		texts = append(texts, part.Text())
	}
	return texts
}

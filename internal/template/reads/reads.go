// Package reads lists what the templates and conditions of a loaded team read.
package reads

import (
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// Operation lists what one reads as it runs.
func Operation(o agents.Operation) []template.Ref {
	var refs []template.Ref
	if o.When != nil {
		refs = append(refs, o.When.Refs()...)
	}
	if o.HTTP != nil {
		refs = append(refs, o.HTTP.Refs()...)
	}
	if o.Transfer != nil {
		for _, text := range slices.AppendSeq(slices.Concat(o.Transfer.Addresses, []template.Text{o.Transfer.Summary}), maps.Values(o.Transfer.Headers)) {
			refs = append(refs, text.Refs()...)
		}
	}
	refs = slices.Concat(refs, o.Say.Refs(), o.Press.Refs())
	assignments := o.Set
	if edge := o.Handoff; edge != nil {
		refs, assignments = slices.Concat(refs, edge.Summary.Refs(), edge.Message.Refs()), edge.Set
	}
	for _, a := range assignments {
		refs = append(refs, a.Value.Refs()...)
	}
	return refs
}

// Agent lists what an agent's prompts, edges and tools read.
func Agent(a *agents.Agent) []template.Ref {
	refs, operations := slices.Concat(a.Instructions.Refs(), a.Greeting.Refs()), slices.Concat(a.OnEnter, a.OnVoicemail)
	for _, edge := range a.Handoffs {
		refs = slices.Concat(refs, edge.Description.Refs(), edge.SummaryPrompt.Refs())
		operations = append(operations, agents.Operation{When: edge.When, Handoff: edge})
	}
	for _, tool := range a.Tools {
		refs, operations = slices.Concat(refs, tool.Description.Refs(), tool.Reply.Refs()), append(operations, tool.Operations...)
	}
	for _, o := range operations {
		refs = append(refs, Operation(o)...)
	}
	return refs
}

// Package floor says whose turn it is, and whether a reply is owed.
package floor

import "github.com/callengine/callengine/llm"

// Debt is the reply that an agent owes without waiting for the caller.
type Debt struct {
	owed   bool
	prompt llm.Prompt
}

// Owed reports whether there is one.
func (d *Debt) Owed() bool { return d.owed }

// OweIf adds to the debt.
func (d *Debt) OweIf(owed bool) { d.owed = d.owed || owed }

// Owe is OweIf with no doubt.
func (d *Debt) Owe() { d.owed = true }

// MustSpeak says that the reply may call no tool.
func (d *Debt) MustSpeak() { d.prompt.NoTools = true }

// Pay clears the debt, and returns what the reply should be asked with.
func (d *Debt) Pay() llm.Prompt {
	prompt := d.prompt
	*d = Debt{}
	return prompt
}

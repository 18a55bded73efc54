package floor

import "github.com/callengine/callengine/llm"

// Debt is the reply that an agent owes.
type Debt struct {
	owed, toCaller bool
	prompt         llm.Prompt
}

// Owed reports whether there is one.
func (d *Debt) Owed() bool { return d.owed }

// ToCaller reports whether it answers a turn of the caller's, which waits for no tool.
func (d *Debt) ToCaller() bool { return d.toCaller }

// Owe has the agent speak without waiting for the caller.
func (d *Debt) Owe() { d.owed = true }

// OweIf is Owe on a condition.
func (d *Debt) OweIf(owed bool) { d.owed = d.owed || owed }

// OweAnswer follows a turn of the caller's. Its answer serves for any reply that was owed.
func (d *Debt) OweAnswer() { *d = Debt{owed: true, toCaller: true} }

// OweWords has the agent say something in particular.
func (d *Debt) OweWords(cue string) { d.owed, d.prompt.Cue = true, cue }

// OweAgain follows a reply that came to nothing.
func (d *Debt) OweAgain(prompt llm.Prompt) { d.owed, d.prompt = true, prompt }

// MustSpeak says that the reply may call no tool.
func (d *Debt) MustSpeak() { d.prompt.NoTools = true }

// Pay clears the debt, and returns what the reply should be asked with.
func (d *Debt) Pay() llm.Prompt {
	prompt := d.prompt
	*d = Debt{}
	return prompt
}

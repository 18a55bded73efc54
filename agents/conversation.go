package agents

import "cmp"

// defaultSummaryModel is a small chat model of OpenAI's.
const defaultSummaryModel = "gpt-6-luna"

// readConversation is empty for `none`.
func readConversation(value setting) Policy {
	s := value.section("`conversation`, such as {context: summary}")
	defer s.close()
	if policy := Policy(s.get("context").keyword(string(None), string(None), string(Summary), string(Transcript))); policy != None {
		return policy
	}
	return ""
}

// readSummaries finds the chat model that sums up finished calls, if any agent
// wants that. By default it is on a server that the agent's calls go to anyway.
func (l *loader) readSummaries(value setting) *Stage {
	var stage *Stage
	if value.given() {
		stage = new(l.readStage(value, chatOptions))
	}
	l.team.chat = stage
	var reader *Agent
	for _, a := range l.team.Agents {
		if a.Conversation != Summary || a.Model == nil {
			continue
		}
		if found := cmp.Or(stage, chatBeside(a.Model)); found != nil {
			return found
		} else if a.Model.Provider != "scripted" {
			reader = a
		}
	}
	if reader != nil {
		l.about(reader)
		l.warn(l.index.of(reader).at, codeNoEffect, "no model is known to sum up calls for %s, so it gets their last turns; name a chat model in the team's `summaries`", quote(reader.Name))
	}
	return nil
}

// chatBeside is a chat model on a server that a model uses anyway, or nil.
func chatBeside(m *Model) *Stage {
	switch {
	case m.Cascade != nil:
		return &m.Cascade.LLM
	case m.Provider == "openai" && m.URL == "":
		access := m.Access
		access.options = nil // those are a realtime session's
		return &Stage{Model: defaultSummaryModel, APIKeyEnv: m.APIKeyEnv, Access: access}
	}
	return nil
}

// ChatModel is the `summaries` model or its default, whether or not any agent
// wants summaries. It is nil if none is known.
func (t *Team) ChatModel() *Stage { return cmp.Or(t.Summaries, t.chat, chatBeside(t.Entry.Model)) }

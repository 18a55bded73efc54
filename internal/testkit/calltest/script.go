package calltest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/text/quote"
)

// Asked is one reply that a model of any provider was asked for.
type Asked struct {
	scripted.Context
	Agent   string
	Reply   scripted.Reply
	At      time.Time
	Dropped bool // the engine took it back
}

// Asked lists them all, oldest first.
func (r *Rig) Asked() []Asked {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.asked)
}

// Profile is the time that the call's model servers take.
func (r *Rig) Profile() scripted.Profile { return r.config.Profile }

// Adopt lets Drop reach a session that is on another server than the rig's.
func (r *Rig) Adopt(session scripted.Config, drop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if agent := r.agentOf(session.Voice); !isRendering(session) {
		r.drops[agent] = append(r.drops[agent], drop)
	}
}

// Drop cuts the connections of all an agent's sessions.
func (r *Rig) Drop(agent string) {
	for _, s := range r.Sessions(agent) {
		s.Drop()
	}
	r.mu.Lock()
	drops := slices.Clone(r.drops[agent])
	r.mu.Unlock()
	for _, drop := range drops {
		drop()
	}
}

// Reply queues what an agent's model does next, whichever session is asked.
func (r *Rig) Reply(agent string, replies ...scripted.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued[agent] = append(r.queued[agent], replies...)
}

// Script is the rig's scripted.Script. With nothing else to go by, an agent says
// "<agent> answers <the caller's latest words>".
func (r *Rig) Script(c scripted.Context) scripted.Reply {
	if text, ok := quote.Recited(c.Instructions); ok {
		return scripted.Do(scripted.Say(text, cmp.Or(r.config.Recital, 2*time.Second)))
	}
	agent := r.agentOf(c.Voice)
	r.mu.Lock()
	queue := r.queued[agent]
	taken := slices.Clone(queue[:min(len(queue), 1)])
	r.queued[agent] = queue[len(taken):]
	r.mu.Unlock()
	var reply scripted.Reply
	if len(taken) > 0 {
		reply = taken[0]
	} else {
		reply = r.improvise(agent, c)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	at := len(r.asked)
	r.asked = append(r.asked, Asked{Context: c, Agent: agent, Reply: reply, At: time.Now()})
	reply.Undo = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.asked[at].Dropped, r.queued[agent] = true, append(taken, r.queued[agent]...)
	}
	return reply
}

func (r *Rig) improvise(agent string, c scripted.Context) scripted.Reply {
	if r.config.Script != nil {
		if reply, ok := r.config.Script(agent, c); ok {
			return reply
		}
	}
	for _, item := range slices.Backward(c.Items) {
		if item.Kind == scripted.User && !strings.Contains(item.Text, "\n") {
			return scripted.Do(scripted.Say(agent+" answers "+strings.ToUpper(item.Text), AnswerLength))
		}
	}
	return scripted.Do(scripted.Say(agent+" opens", AnswerLength))
}

// isRendering tells a session that says an edge's message from an agent's own.
func isRendering(c scripted.Config) bool {
	_, ok := quote.Recited(c.Instructions)
	return ok
}

func (r *Rig) agentOf(voice string) string {
	for _, agent := range r.config.Team.Agents {
		if slices.Contains(slices.Collect(maps.Values(agent.Voices)), voice) {
			return agent.Name
		}
	}
	return ""
}

func (r *Rig) faults(c scripted.Context) scripted.Faults {
	agent := r.agentOf(c.Voice)
	r.mu.Lock()
	fresh := !isRendering(c.Config) && !slices.Contains(r.sessions[agent], c.Session)
	if fresh {
		r.sessions[agent] = append(r.sessions[agent], c.Session)
	}
	count := len(r.sessions[agent])
	r.mu.Unlock()
	if !fresh || r.config.Faults == nil {
		return scripted.Faults{}
	}
	return r.config.Faults(agent, count, c)
}

package traces

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

// callTrace is the spans of a call that are still open, or may still get children.
// Most spans are made whole from the event that tells of their end.
type callTrace struct {
	tracer *Tracer
	root   trace.Span

	mu       sync.Mutex            // requests come from other goroutines than events
	visit    trace.Span            // of the agent that has the call
	visits   map[string]trace.Span // each agent's latest: a turn or a tool may outlast it
	lastSaid time.Time             // when the latest message was written, or the visit began
	decided  map[string]time.Time  // by handoff id
	tools    []toolRun
}

// toolRun has its span ahead of its event, since a request has had to name it.
// It is kept once it has ended: an MCP server is told of a timeout only then.
type toolRun struct {
	name      string
	startedAt time.Time
	span      trace.Span
	ended     bool
}

func text(name, value string) attribute.KeyValue { return attribute.String("callengine."+name, value) }

func number(name string, value int64) attribute.KeyValue {
	return attribute.Int64("callengine."+name, value)
}

func flag(name string, value bool) attribute.KeyValue {
	return attribute.Bool("callengine."+name, value)
}

func millis(ms *int64) time.Duration {
	if ms == nil {
		return 0
	}
	return time.Duration(*ms) * time.Millisecond
}

func (c *callTrace) start(parent trace.Span, name string, at time.Time, attributes ...attribute.KeyValue) trace.Span {
	_, span := c.tracer.spans.Start(trace.ContextWithSpan(context.Background(), parent), name, trace.WithTimestamp(at), trace.WithAttributes(attributes...))
	return span
}

func (c *callTrace) see(at time.Time, payload event.Payload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	note := func(attributes ...attribute.KeyValue) {
		c.visit.AddEvent(payload.EventType(), trace.WithTimestamp(at), trace.WithAttributes(attributes...))
	}
	switch p := payload.(type) {
	case *event.CallStarted:
		c.root.SetAttributes(text("channel", p.Channel), text("team", p.Team), text("team_version", p.TeamVersion))
		c.enter(p.Agent, at)
	case *event.CallResumed:
		c.root.SetAttributes(flag("resumed", true), text("team", p.Team), text("team_version", p.TeamVersion))
		c.enter(p.Agent, at)
	case *event.Message:
		c.turn(p, at)
	case *event.ToolCalled:
		c.tool(p, at)
	case *event.Handoff:
		c.decided[p.HandoffID] = at
	case *event.AgentHandoff:
		c.handoff(p, at)
		c.enter(p.ToName, at)
	case *event.AgentHandoffFailed:
		span := c.start(c.root, "handoff", c.takeDecision(p.HandoffID, at), text("handoff_id", p.HandoffID),
			text("from", p.FromAgentName), text("to", p.ToName), text("via", p.Via), text("reason", p.Reason), text("phase", p.Phase))
		span.SetStatus(codes.Error, p.Reason)
		span.End(trace.WithTimestamp(at))
	case *event.CallTransfer:
		note(text("mode", p.Mode), text("outcome", p.Outcome))
	case *event.CallSupervised:
		note(text("action", p.Action))
	case *event.ModelError:
		note(text("model", p.Model))
	case *event.ModelReconnected:
		note(text("model", p.Model))
	case *event.CallEnded:
		c.end(p.Reason, at)
	}
}

func (c *callTrace) enter(agent string, at time.Time) {
	if c.visit != c.root {
		c.visit.End(trace.WithTimestamp(at))
	}
	c.visit, c.lastSaid = c.start(c.root, "visit "+agent, at, text("agent", agent)), at
	c.visits[agent] = c.visit
}

func (c *callTrace) visitOf(agent string) trace.Span {
	if visit := c.visits[agent]; visit != nil {
		return visit
	}
	return c.root // an on_enter runs before its agent has the call
}

// turn makes a span from the caller's last word to the end of the agent's reply.
func (c *callTrace) turn(p *event.Message, at time.Time) {
	began := c.lastSaid
	if c.lastSaid = at; p.Role != llm.Agent {
		return
	}
	if !p.SpokenAt.IsZero() {
		began = p.SpokenAt.Add(-millis(p.WaitMS))
	}
	span := c.start(c.visitOf(p.Agent), "turn", began, text("agent", p.Agent), number("position", int64(p.Position)), flag("interrupted", p.Interrupted))
	if t := p.TimingsMS; t != nil && p.WaitMS != nil {
		span.SetAttributes(number("wait_ms", *p.WaitMS), number("wait.turn_ms", t.Turn), number("wait.model_ms", t.Model), number("wait.tools_ms", t.Tools))
	}
	span.End(trace.WithTimestamp(at))
}

func (c *callTrace) startTool(agent, name string, at time.Time) trace.Span {
	return c.start(c.visitOf(agent), "tool "+name, at, text("agent", agent), text("tool", name))
}

func (c *callTrace) tool(p *event.ToolCalled, at time.Time) {
	began := at.Add(-millis(&p.DurationMS))
	// Both of the event's times are cut to the millisecond.
	i := slices.IndexFunc(c.tools, func(t toolRun) bool {
		return !t.ended && t.name == p.Name && t.startedAt.Sub(began).Abs() <= 2*time.Millisecond
	})
	var span trace.Span
	switch {
	case i >= 0:
		span, c.tools[i].ended = c.tools[i].span, true
	case p.Status == "ok" || c.tracer.Declared(p.Name):
		span = c.startTool(p.Agent, p.Name, began)
	default:
		span = c.startTool(p.Agent, "unknown", began)
	}
	if p.Status != "ok" {
		span.SetStatus(codes.Error, "") // its error may quote a value
	}
	span.End(trace.WithTimestamp(at))
}

// toolAt returns the span of a run of a tool.
func (c *callTrace) toolAt(agent, name string, startedAt time.Time) trace.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tools {
		if t.name == name && t.startedAt.Equal(startedAt) {
			return t.span
		}
	}
	span := c.startTool(agent, name, startedAt.Truncate(time.Millisecond))
	c.tools = append(c.tools, toolRun{name: name, startedAt: startedAt, span: span})
	return span
}

// takeDecision is when a handoff was decided, or else now.
func (c *callTrace) takeDecision(id string, now time.Time) time.Time {
	if at, ok := c.decided[id]; ok {
		delete(c.decided, id)
		return at
	}
	return now
}

// handoff lays the phases out around the decision. The event gives only their lengths.
func (c *callTrace) handoff(p *event.AgentHandoff, at time.Time) {
	timings, decided := p.TimingsMS, c.takeDecision(p.HandoffID, at)
	named, connected := decided.Add(-millis(timings.Arguments)), decided.Add(millis(timings.Connect))
	span := c.start(c.root, "handoff", named, text("handoff_id", p.HandoffID), text("from", p.FromAgentName), text("to", p.ToName),
		text("via", p.Via), text("context", p.Context), number("history_items", int64(p.HistoryItems)))
	if p.SilenceMS != nil {
		span.SetAttributes(number("silence_ms", *p.SilenceMS))
	}
	for _, phase := range []struct {
		name  string
		began time.Time
		ms    *int64
	}{{"arguments", named, timings.Arguments}, {"connect", decided, timings.Connect}, {"seed", connected, timings.Seed}, {"first_audio", connected, timings.FirstAudio}} {
		if phase.ms != nil {
			c.start(span, "handoff."+phase.name, phase.began).End(trace.WithTimestamp(phase.began.Add(millis(phase.ms))))
		}
	}
	span.End(trace.WithTimestamp(at))
}

func (c *callTrace) end(reason string, at time.Time) {
	c.root.SetAttributes(text("reason", reason))
	if slices.Contains([]string{"connection_lost", "model_error", "node_lost", "internal"}, reason) {
		c.root.SetStatus(codes.Error, reason)
	}
	for _, t := range c.tools {
		t.span.End(trace.WithTimestamp(at))
	}
	c.visit.End(trace.WithTimestamp(at))
	c.root.End(trace.WithTimestamp(at))
}

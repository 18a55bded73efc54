package call

import (
	"cmp"
	"fmt"

	"github.com/callengine/callengine/internal/text/template"
)

// tracedLimit bounds, in bytes, each value that tool.called shows.
const tracedLimit = 4 << 10

// reportList writes tool.called for a list that has finished.
func (c *Call) reportList(l *list) {
	if l.call == nil && len(l.operations) == 0 {
		return
	}
	agent, err := l.visit.Agent, cmp.Or(l.err, l.failure)
	p := payload{
		"name": fmt.Sprintf("%.64s", l.name), "agent": agent.Name, "status": "ok", "duration_ms": c.now.Sub(l.startedAt).Milliseconds(),
		"position": c.transcript.nextPosition(),
	}
	if err != nil {
		p["status"] = "error"
		if !agent.Private {
			p["error"] = c.events.secrets.maskText(err.Error())
		}
		c.log.Warn().Str("agent", agent.Name).Any("tool", p["name"]).Any("reason", p["error"]).Msg("tool failed")
	}
	if !agent.Private && !c.events.hideValues {
		if len(l.args) > 0 {
			p["arguments"] = c.showBounded(l.args)
		}
		if len(l.exchanges) > 0 {
			p["http"] = c.showExchanges(l)
		}
	}
	c.emit("tool.called", p)
}

// showExchanges gives of each reply only what the list goes on to read by name.
// That explains what the list did, without storing all that a service returns.
func (c *Call) showExchanges(l *list) []payload {
	shown := make([]payload, len(l.exchanges))
	for i, e := range l.exchanges {
		readers, refs := l.operations[e.operation+1:], l.reply.Refs()
		if i+1 < len(l.exchanges) {
			readers, refs = l.operations[e.operation+1:l.exchanges[i+1].operation+1], nil
		}
		for _, operation := range readers {
			refs = append(refsOf(operation), refs...)
		}
		read := map[string]any{}
		for _, ref := range refs {
			if ref.Root == template.RootResult && len(ref.Path) > 0 {
				last := ref.Path[len(ref.Path)-1]
				read[ref.String()] = c.events.secrets.maskValue(ref.Value(&template.Scope{Result: e.Body}), c.values.isSensitive(last))
			}
		}
		shown[i] = payload{"status": e.Status, "read": c.showBounded(read)}
		if e.operation >= 0 {
			shown[i]["line"] = l.operations[e.operation].Line
		}
	}
	return shown
}

func (c *Call) showBounded(named map[string]any) payload {
	shown := payload{}
	for name, value := range named {
		shown[name] = c.events.show(value, c.values.isSensitive(name))
		if len(template.Format(shown[name])) > tracedLimit {
			shown[name] = "[too long to show]"
		}
	}
	return shown
}

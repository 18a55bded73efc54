package session

import (
	"math"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// Bill is what a call's sessions have used, by agent.
type Bill struct {
	Usage map[string]llm.Usage
	Cost  map[string]float64 // only of agents that have used a model with prices
}

// add prices each reply as it comes, since an agent may change model.
func (b *Bill) add(agent string, prices *agents.Prices, more llm.Usage) {
	u := b.Usage[agent]
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.CachedTokens += more.CachedTokens
	u.InputAudioTokens += more.InputAudioTokens
	u.OutputAudioTokens += more.OutputAudioTokens
	b.Usage[agent] = u
	if prices != nil {
		const places = 1e12 // finer than any token's price, and hides binary fractions
		b.Cost[agent] = math.Round((b.Cost[agent]+cost(prices, more))*places) / places
	}
}

func cost(p *agents.Prices, u llm.Usage) float64 {
	textIn, audioIn := float64(max(u.InputTokens-u.InputAudioTokens, 0)), float64(u.InputAudioTokens)
	sum := float64(max(u.OutputTokens-u.OutputAudioTokens, 0))*p.TextOut + float64(u.OutputAudioTokens)*p.AudioOut
	if p.CachedIn != nil {
		// A cache holds the start of the prompt, which is the instructions, so text goes first.
		cached := float64(u.CachedTokens)
		cachedText := min(cached, textIn)
		textIn, audioIn = textIn-cachedText, max(audioIn-(cached-cachedText), 0)
		sum += cached * *p.CachedIn
	}
	return (sum + textIn*p.TextIn + audioIn*p.AudioIn) / 1e6
}

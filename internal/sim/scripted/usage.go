package scripted

import (
	"time"

	"github.com/callengine/callengine/llm"
)

// Rough rates of the real service.
const (
	bytesPerToken    = 4
	heardTokenLength = 100 * time.Millisecond
	saidTokenLength  = 50 * time.Millisecond
	tokenLimit       = 15_000_000 // a minute; reported and not enforced
)

// countUsage bills a reply for its whole context, as the service does.
func countUsage(c Context, made []Item, cached int) llm.Usage {
	prompt := len(c.Instructions)
	for _, tool := range c.Tools {
		prompt += len(tool.Name) + len(tool.Description)
	}
	var u llm.Usage
	u.InputTokens, u.InputAudioTokens = countTokens(c.Items, heardTokenLength)
	u.InputTokens += prompt / bytesPerToken
	u.OutputTokens, u.OutputAudioTokens = countTokens(made, saidTokenLength)
	u.CachedTokens = min(cached, u.InputTokens)
	return u
}

func countTokens(items []Item, tokenLength time.Duration) (all, audio int) {
	for _, it := range items {
		all += 1 + len(it.Text)/bytesPerToken
		audio += int(it.Audio / tokenLength)
	}
	return all + audio, audio
}

func usageWire(u llm.Usage) object {
	return object{
		"total_tokens": u.InputTokens + u.OutputTokens, "input_tokens": u.InputTokens, "output_tokens": u.OutputTokens,
		"input_token_details": object{
			"text_tokens": u.InputTokens - u.InputAudioTokens, "audio_tokens": u.InputAudioTokens, "cached_tokens": u.CachedTokens,
		},
		"output_token_details": object{"text_tokens": u.OutputTokens - u.OutputAudioTokens, "audio_tokens": u.OutputAudioTokens},
	}
}

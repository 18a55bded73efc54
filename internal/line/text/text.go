// Package text is the line of a text call, which carries no sound. The caller's
// turns come through the API, and the agents' go out as events.
package text

import (
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

// Channel is that of a text call.
const Channel = "text"

type leg chan call.Signal

// NewLeg makes one that is connected from the start, and never ends by itself.
func NewLeg() call.Leg {
	signals := make(leg, 1)
	signals <- call.Signal{Kind: call.Connected}
	return signals
}

// TextOnly is how a call knows this kind of line.
func (leg) TextOnly() {}

func (leg) Format() audio.Format          { return audio.PCMU }
func (l leg) Signals() <-chan call.Signal { return l }
func (l leg) Read(frame []byte)           { l.Format().Silence(frame) }
func (leg) Write([]byte)                  {}
func (leg) Close()                        {}

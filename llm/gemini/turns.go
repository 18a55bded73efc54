package gemini

import (
	"slices"
	"strconv"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sound/vad"
	"github.com/callengine/callengine/llm"
)

// A server may ignore the activity signals and find turns by itself, ending one
// before the detector does, or after.
const (
	// turnPadding is silence sent at once, for a server that wants more quiet. It
	// goes within the activity: Google is reported to close on audio outside one.
	turnPadding = time.Second
	// crossingTime is how long a reply from before a turn may still be on its way.
	crossingTime = time.Second
)

// callerTurn is the caller's latest turn.
type callerTurn struct {
	open       bool
	upstream   *audio.Converter
	staleUntil time.Time // output before this answers something earlier
	earlyWords string    // that came during it, ahead of their sound
}

func (c *conversation) turnID() string { return "turn_" + strconv.Itoa(c.turns) }

func (c *conversation) listen(frames []byte) {
	for frame := range slices.Chunk(frames, c.format.FrameSize()) {
		if !c.turn.open && c.detector.Pausing() {
			c.detector.Stop() // the server has ended the turn, so further sound is a new one
		}
		switch change := c.detector.Hear(frame); {
		case change == vad.Started:
			c.startTurn()
		case change == vad.Stopped && c.turn.open:
			c.sendSound(frame)
			c.pad()
			c.tell()
			c.endTurn()
		case c.detector.Speaking():
			c.sendSound(frame)
		}
	}
}

func (c *conversation) startTurn() {
	c.turns++
	at, sound := c.detector.Turn()
	c.emit(llm.SpeechStarted{ItemID: c.turnID(), At: at})
	c.transcripts.start(c.turnID())
	owed := c.server.flowing || c.server.next.asked || c.replies.current != nil
	c.replies.cut()
	c.server.unwanted, c.server.next, c.request = c.server.flowing, awaitedReply{}, nil

	c.turn = callerTurn{open: true, upstream: audio.NewConverter(c.format, inputFormat)}
	if told := c.tell(); told || owed { // the activity interrupts the reply that this would start
		c.turn.staleUntil = time.Now().Add(crossingTime)
	}
	c.send(realtimeInput("activityStart", object{}))
	c.sendSound(sound)
}

func (c *conversation) sendSound(sound []byte) {
	c.send(realtimeInput("audio", object{"mimeType": inputType, "data": c.turn.upstream.Convert(nil, sound)}))
}

func (c *conversation) pad() {
	frame := make([]byte, c.format.FrameSize())
	c.format.Silence(frame)
	for range c.padding / audio.FrameDuration {
		c.sendSound(frame)
	}
}

func (c *conversation) endTurn() {
	c.emit(llm.SpeechStopped{ItemID: c.turnID(), At: c.detector.Heard()})
	c.transcripts.stop(time.Now())
	c.send(realtimeInput("activityEnd", object{}))
	c.turn.open = false
	c.server.next = awaitedReply{asked: true}
}

// serverEndedTurn reports whether output that starts now answers the open turn.
func (c *conversation) serverEndedTurn() bool {
	return c.turn.open && !time.Now().Before(c.turn.staleUntil)
}

package gemini

import (
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/ownturns"
)

// A server may ignore the activity signals and find turns by itself, ending one
// sooner than it is told to, or later.
const (
	// turnPadding is silence sent at once, for a server that wants more quiet. It
	// goes within the activity: Google is reported to close on audio outside one.
	turnPadding = time.Second
	// crossingTime is how long a reply from before a turn may still be on its way.
	crossingTime = time.Second
)

// callerTurn is the caller's latest turn: an activity, to Gemini.
type callerTurn struct {
	open       bool
	upstream   *audio.Converter // nil before the first turn
	staleUntil time.Time        // output before this answers something earlier
	earlyWords string           // that came during it, ahead of their sound
}

func (c *conversation) findOwnTurns() {
	c.finder = ownturns.New(c.format, c.emit, ownturns.Steps{Start: c.startTurn, Sound: c.sendSound, End: func(itemID string) {
		c.pad()
		c.tell()
		c.endTurn(itemID, false)
	}})
}

func (c *conversation) listen(frames []byte) {
	if c.finder != nil {
		c.finder.Listen(frames)
	} else {
		c.follow(turnStep{sound: frames})
	}
}

func (c *conversation) startTurn() {
	c.transcripts.start()
	owed := c.server.flowing || c.server.next.asked || c.replies.current != nil
	c.replies.cut()
	c.dropUnasked()
	c.server.unwanted, c.server.next, c.request = c.server.flowing, awaitedReply{}, nil

	c.turn = callerTurn{open: true, upstream: audio.NewConverter(c.format, inputFormat)}
	if told := c.tell(); told || owed { // the activity interrupts the reply that this would start
		c.turn.staleUntil = time.Now().Add(crossingTime)
	}
	c.send(realtimeInput("activityStart", object{}))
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

// endTurn makes Gemini reply. A turn with no ID gets no transcript.
func (c *conversation) endTurn(itemID string, continues bool) {
	c.transcripts.stop(itemID, continues, time.Now())
	c.send(realtimeInput("activityEnd", object{}))
	c.turn.open = false
	c.server.next = awaitedReply{asked: true}
}

// serverEndedTurn reports whether output that starts now answers the open turn.
// The engine's turns go on regardless, so there it is believed only of a server
// that is not Google's.
func (c *conversation) serverEndedTurn() bool {
	return c.turn.open && !time.Now().Before(c.turn.staleUntil) && (c.finder != nil || c.padding > 0)
}

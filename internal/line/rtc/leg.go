package rtc

import (
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

// leg is the server's end of a connection, as a call.MeasuredLeg.
type leg struct {
	*peer
	receiver *media.Receiver
	format   audio.Format
	hangUp   func() // starts the teardown, which the server waits for
}

func (l *leg) Format() audio.Format { return l.format }
func (l *leg) Read(frame []byte)    { l.receiver.Read(frame) }
func (l *leg) Close()               { l.hangUp() }

func (l *leg) Quality() (packetsLost int, jitter time.Duration) { return l.receiver.Quality() }

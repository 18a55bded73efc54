package recording

import (
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
)

const (
	// saveInterval is about the most sound that a crash loses.
	saveInterval = time.Second
	// queueLimit is how much may wait for a slow disk. Newer frames are dropped.
	queueLimit = 10 * time.Second
)

// clip is a stretch of both sides of a call, of equal lengths.
type clip struct {
	format               audio.Format
	fromCaller, toCaller []byte
}

func (c *clip) frames() int { return len(c.fromCaller) / c.format.FrameSize() }

func (c *clip) extend(side, frame []byte) []byte {
	end := len(side)
	side = append(side, make([]byte, c.format.FrameSize())...)
	c.format.Silence(side[end+copy(side[end:], frame):])
	return side
}

// recording is the queue between one call and the goroutine that writes its file.
type recording struct {
	folder        *Folder
	path          string
	log           zerolog.Logger
	closed, saved chan struct{}

	mu      sync.Mutex // never held over I/O
	queued  clip
	dropped int // frames, since the queue was last taken
}

func newRecording(f *Folder, sessionID string, format audio.Format) *recording {
	return &recording{
		folder: f, path: f.path(sessionID), log: f.log.With().Str("session_id", sessionID).Logger(),
		closed: make(chan struct{}), saved: make(chan struct{}), queued: clip{format: format},
	}
}

func (r *recording) Write(fromCaller, toCaller []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := &r.queued
	if len(q.fromCaller) >= q.format.Size(queueLimit) {
		r.dropped++
		r.folder.lostFrames.Add(1)
		return
	}
	q.fromCaller, q.toCaller = q.extend(q.fromCaller, fromCaller), q.extend(q.toCaller, toCaller)
}

func (r *recording) Close() { close(r.closed) }

func (r *recording) isClosed() bool {
	select {
	case <-r.closed:
		return true
	default:
		return false
	}
}

// take empties the queue, which goes on in the memory of a clip that is done with.
func (r *recording) take(spare clip) (queued clip, dropped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	queued, dropped = r.queued, r.dropped
	r.queued, r.dropped = clip{queued.format, spare.fromCaller[:0], spare.toCaller[:0]}, 0
	return queued, dropped
}

// run saves the queue until the call is over. What the disk refuses is lost, and
// the recording goes on when the disk does.
func (r *recording) run() {
	defer close(r.saved)
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	var (
		next            clip
		dropped         int
		created, warned bool
	)
	for {
		last := r.isClosed()
		next, dropped = r.take(next)
		// The file is made once, so that a late write cannot bring back an erased one.
		err := r.folder.save(r.path, !created, next)
		if created = created || err == nil; err != nil {
			r.folder.lostFrames.Add(int64(next.frames()))
		}
		if (err != nil || dropped > 0) && !warned {
			warned = true
			r.log.Error().Err(err).Msg("the disk has failed or is too slow, so the call's recording has a gap")
		}
		if last {
			return
		}
		select {
		case <-ticker.C:
		case <-r.closed:
		}
	}
}

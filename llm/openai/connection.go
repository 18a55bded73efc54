package openai

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/callengine/callengine/internal/model/socket"
)

// expiryNotice is how long before its end a session says that it is expiring.
const expiryNotice = 2 * time.Minute

// connection is a socket and how long the server will keep it. It passes from
// the pool to a session.
type connection struct {
	*socket.Socket
	opened  time.Time
	expires atomic.Int64 // Unix seconds; 0 until the server says
}

// giveTo has handle take the events from now on. One is valid only during the call.
func (c *connection) giveTo(pingEvery time.Duration, handle func(*serverEvent)) {
	var event serverEvent
	c.Read(pingEvery, func(message []byte) {
		event.parse(message)
		if event.Session.ExpiresAt > 0 {
			c.expires.Store(int64(event.Session.ExpiresAt))
		}
		handle(&event)
	})
}

// lifetime is how long after it opened the server will end the session. It is
// not known before the server has said, or if the two clocks are far apart.
func (c *connection) lifetime() (life time.Duration, known bool) {
	life = time.Unix(c.expires.Load(), 0).Sub(c.opened)
	return life, life > 0
}

// expiringAt is when the session should be replaced. A short one is used for
// half its life, or its successors would be replaced as fast as they came.
func (c *connection) expiringAt() time.Time {
	life, known := c.lifetime()
	if !known {
		return c.opened.Add(math.MaxInt64)
	}
	return c.opened.Add(life - min(expiryNotice, life/2))
}

package api

import (
	"fmt"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

// streamsPerTicket keeps one visitor's page from taking all of a node's streams.
const streamsPerTicket = 4

// streamCount counts the open streams of events.
type streamCount struct {
	mu       sync.Mutex
	all      int
	byTicket map[string]int // by its call
}

// enter counts a client's stream until leave is called, or refuses it.
func (c *streamCount) enter(sender client, most int) (leave func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.all >= most:
		return nil, huma.Error503ServiceUnavailable(fmt.Sprintf("this node already serves %d event streams", most))
	case sender.ticket != nil && c.byTicket[sender.ticket.SessionID] >= streamsPerTicket:
		return nil, huma.Error503ServiceUnavailable(fmt.Sprintf("this ticket already has %d event streams", streamsPerTicket))
	}
	c.add(sender, 1)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.add(sender, -1)
	}, nil
}

func (c *streamCount) add(sender client, more int) {
	if c.all += more; sender.ticket == nil {
		return
	}
	id := sender.ticket.SessionID
	if c.byTicket[id] += more; c.byTicket[id] == 0 {
		delete(c.byTicket, id)
	}
}

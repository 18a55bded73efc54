// Package relay carries out a command on a live call, whichever node holds it.
// Commands cross over Redis pub/sub: every node hears each, and only the holder replies.
package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/store"
)

const (
	channel          = "callengine:commands"
	subscribeTimeout = 5 * time.Second
	replyTimeout     = 2 * time.Second
	// mostRelayed bounds the commands that a node runs for others at once. Past
	// it, the next ones wait in go-redis's own bounded queue.
	mostRelayed = 64
)

// ErrNoHolder means that no node replied.
var ErrNoHolder = errors.New("the node that holds the call does not answer")

// Refusal is an error in the form in which it crosses between nodes.
type Refusal struct {
	Status int // of HTTP
	Detail string
}

func (r Refusal) Error() string { return r.Detail }

// Config is the node that a relay serves.
type Config struct {
	Engine *call.Engine
	Store  *store.Redis
	Media  *rtc.Server
	Keys   *keys.Ring
	Refuse func(error) Refusal // words an error for the node that asked
}

// Relay is one node's end. Any goroutine may use it.
type Relay struct {
	config       Config
	redis        redis.UniversalClient
	subscription *redis.PubSub
	waiting      sync.Map // request ID → chan Reply
	running      sync.WaitGroup
}

// Reply is what a call's holder made of a command. Only one with an offer has an SDP.
type Reply struct {
	SDP string
	Err error
}

// relayed is a request, which has a Command, or its reply.
type relayed struct {
	ID      string   `json:"id"`
	Command *Command `json:"command,omitempty"`
	Status  int      `json:"status,omitempty"` // of a refusal
	Detail  string   `json:"detail,omitempty"`
	SDP     string   `json:"sdp,omitempty"` // the answer to an offer
}

func (m relayed) reply() Reply {
	if m.Status != 0 {
		return Reply{Err: Refusal{m.Status, m.Detail}}
	}
	return Reply{SDP: m.SDP}
}

// Open starts to take commands from the other nodes.
func Open(ctx context.Context, config Config) (*Relay, error) {
	client := config.Store.Client()
	r := &Relay{config: config, redis: client, subscription: client.Subscribe(ctx, channel)}
	if _, err := r.subscription.ReceiveTimeout(ctx, subscribeTimeout); err != nil {
		_ = r.subscription.Close()
		return nil, fmt.Errorf("subscribe to the Redis channel %s: %w", channel, err)
	}
	messages := r.subscription.Channel()
	r.running.Go(func() { r.listen(messages) })
	return r, nil
}

// Close waits for the commands that are running.
func (r *Relay) Close() {
	_ = r.subscription.Close()
	r.running.Wait()
}

// Run gives a command to the node that holds its call, which may be this one.
func (r *Relay) Run(ctx context.Context, c Command) Reply {
	if reply, held := r.RunHere(ctx, c); held {
		return reply
	}
	if err := r.config.Store.CheckActive(ctx, c.SessionID); err != nil {
		return Reply{Err: err}
	}
	reply := r.send(ctx, c)
	if errors.Is(reply.Err, ErrNoHolder) && errors.Is(r.config.Store.CheckActive(ctx, c.SessionID), call.ErrEnded) {
		reply.Err = call.ErrEnded
	}
	return reply
}

// RunHere carries out a command if this node holds its call.
func (r *Relay) RunHere(ctx context.Context, c Command) (reply Reply, held bool) {
	live := r.find(c.SessionID)
	if live != nil {
		reply.SDP, reply.Err = r.apply(ctx, c, live)
	}
	return reply, live != nil
}

func (r *Relay) find(sessionID string) *call.Call {
	r.config.Store.Awake()
	return r.config.Engine.Call(sessionID)
}

// send returns what the call's holder made of the command.
func (r *Relay) send(ctx context.Context, c Command) Reply {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	replies, err := r.Ask(ctx, c)
	if err != nil {
		return Reply{Err: err}
	}
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		return Reply{Err: ErrNoHolder}
	}
}

// Ask sends a command to the other nodes, and listens for its reply until ctx ends.
func (r *Relay) Ask(ctx context.Context, c Command) (<-chan Reply, error) {
	id, replies := rand.Text(), make(chan Reply, 1)
	r.waiting.Store(id, replies)
	context.AfterFunc(ctx, func() { r.waiting.Delete(id) })
	if c.Rejoin != nil {
		if err := r.redis.Set(ctx, freshKey(id), 1, replyTimeout).Err(); err != nil {
			return nil, store.Outage(err)
		}
	}
	return replies, store.Outage(r.publish(ctx, relayed{ID: id, Command: &c}))
}

// freshKey exists while a rejoin's sender still waits. A holder that wakes from
// a pause must not swap its caller's line for one that nobody will connect to.
func freshKey(requestID string) string { return "callengine:rejoin:" + requestID }

func (r *Relay) listen(messages <-chan *redis.Message) {
	slots := make(chan struct{}, mostRelayed)
	for message := range messages {
		var m relayed
		decoder := json.NewDecoder(strings.NewReader(message.Payload))
		decoder.UseNumber() // keeps every digit of userdata
		if decoder.Decode(&m) != nil {
			continue
		}
		if m.Command == nil {
			if replies, ok := r.waiting.LoadAndDelete(m.ID); ok {
				replies.(chan Reply) <- m.reply()
			}
		} else if live := r.find(m.Command.SessionID); live != nil {
			slots <- struct{}{}
			r.running.Go(func() {
				r.answer(m, live)
				<-slots
			})
		}
	}
}

func (r *Relay) answer(request relayed, live *call.Call) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	if request.Command.Rejoin != nil && r.redis.Del(ctx, freshKey(request.ID)).Val() == 0 {
		return
	}
	sdp, err := r.apply(ctx, *request.Command, live)
	reply := relayed{ID: request.ID, SDP: sdp}
	if err != nil {
		refusal := r.config.Refuse(err)
		reply.Status, reply.Detail = refusal.Status, refusal.Detail
	}
	_ = r.publish(ctx, reply) // without a reply, the sender times out
}

func (r *Relay) publish(ctx context.Context, m relayed) error {
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return r.redis.Publish(ctx, channel, encoded).Err()
}

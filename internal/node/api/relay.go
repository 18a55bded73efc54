package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/call"
)

const (
	relayChannel = "callengine:commands"
	relayTimeout = 2 * time.Second
	// mostRelayed bounds the commands that a node runs for others at once. Past
	// it, the next ones wait in go-redis's own bounded queue.
	mostRelayed = 64
)

var errNoHolder = errors.New("the node that holds the call does not answer")

// relay carries commands to the node that holds a call, over Redis pub/sub.
// Every node hears each command, and only the holder replies.
type relay struct {
	redis        redis.UniversalClient
	find         finder
	apply        applier
	subscription *redis.PubSub
	waiting      sync.Map // request ID → chan relayed
	running      sync.WaitGroup
}

type (
	finder  func(sessionID string) *call.Call
	applier func(context.Context, command, *call.Call) (sdp string, err error)
)

// relayed is a request, which has a Command, or its reply.
type relayed struct {
	ID      string   `json:"id"`
	Command *command `json:"command,omitempty"`
	Status  int      `json:"status,omitempty"` // of a refusal
	Detail  string   `json:"detail,omitempty"`
	SDP     string   `json:"sdp,omitempty"` // the answer to a rejoin
}

func (m relayed) err() error {
	if m.Status == 0 {
		return nil
	}
	return huma.NewError(m.Status, m.Detail)
}

func openRelay(ctx context.Context, client redis.UniversalClient, find finder, apply applier) (*relay, error) {
	r := &relay{redis: client, find: find, apply: apply, subscription: client.Subscribe(ctx, relayChannel)}
	if _, err := r.subscription.ReceiveTimeout(ctx, requestTimeout); err != nil {
		_ = r.subscription.Close()
		return nil, fmt.Errorf("subscribe to the Redis channel %s: %w", relayChannel, err)
	}
	messages := r.subscription.Channel()
	r.running.Go(func() { r.listen(messages) })
	return r, nil
}

func (r *relay) close() {
	_ = r.subscription.Close()
	r.running.Wait()
}

// send returns what the call's holder made of the command.
func (r *relay) send(ctx context.Context, c command) error {
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	replies, err := r.ask(ctx, c)
	if err != nil {
		return err
	}
	select {
	case reply := <-replies:
		return reply.err()
	case <-ctx.Done():
		return errNoHolder
	}
}

// ask sends a command, and listens for its reply until ctx ends.
func (r *relay) ask(ctx context.Context, c command) (<-chan relayed, error) {
	id, replies := rand.Text(), make(chan relayed, 1)
	r.waiting.Store(id, replies)
	context.AfterFunc(ctx, func() { r.waiting.Delete(id) })
	if c.Rejoin != nil {
		if err := r.redis.Set(ctx, freshKey(id), 1, relayTimeout).Err(); err != nil {
			return nil, fromRedis(err)
		}
	}
	return replies, fromRedis(r.publish(ctx, relayed{ID: id, Command: &c}))
}

// freshKey exists while a rejoin's sender still waits. A holder that wakes from
// a pause must not swap its caller's line for one that nobody will connect to.
func freshKey(requestID string) string { return "callengine:rejoin:" + requestID }

func (r *relay) listen(messages <-chan *redis.Message) {
	slots := make(chan struct{}, mostRelayed)
	for message := range messages {
		var m relayed
		if decodeJSON([]byte(message.Payload), &m) != nil {
			continue
		}
		if m.Command == nil {
			if replies, ok := r.waiting.LoadAndDelete(m.ID); ok {
				replies.(chan relayed) <- m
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

func (r *relay) answer(request relayed, live *call.Call) {
	ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
	defer cancel()
	if request.Command.Rejoin != nil && r.redis.Del(ctx, freshKey(request.ID)).Val() == 0 {
		return
	}
	sdp, err := r.apply(ctx, *request.Command, live)
	reply := relayed{ID: request.ID, SDP: sdp}
	if err != nil {
		problem := problemFor(err)
		reply.Status, reply.Detail = problem.GetStatus(), problem.Error()
	}
	_ = r.publish(ctx, reply) // without a reply, the sender times out
}

func (r *relay) publish(ctx context.Context, m relayed) error {
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return r.redis.Publish(ctx, relayChannel, encoded).Err()
}

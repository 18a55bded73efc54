package a2a

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

const (
	cardTimeout   = 10 * time.Second
	turnTimeout   = time.Minute
	cancelTimeout = 2 * time.Second
	pollInterval  = 500 * time.Millisecond
	maxSpoken     = 2000 // bytes of one turn's words: about two minutes of speech
)

var errSlow = errors.New("it did not finish its turn within " + turnTimeout.String())

// task is one visit's dealings with a remote agent. It outlives the sessions
// that serve the visit, and its lock is theirs too.
type task struct {
	link *link
	ctx  context.Context
	stop context.CancelFunc

	mu       sync.Mutex
	sessions []*session // the last one acts
	leftAt   time.Time
	client   *a2aclient.Client // nil until the card is read
	broken   error             // no session can carry on
	progress *progress

	opened     bool     // the first message has gone
	busy       bool     // the agent has the turn
	sent       []string // the caller's words, until an answer is heard
	unspoken   string   // the agent's words
	room       int      // bytes that it may still say in this turn
	lastSaid   string   // empty until the agent has been heard
	lastQueued string
	ending     *ending
	failures   int // turns in a row
}

// ending is how the agent's task came to an end.
type ending struct {
	data map[string]any
	err  error
}

func startTask(l *link, contextID string) *task {
	t := &task{link: l, progress: newProgress(contextID)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	go func() {
		ctx, cancel := context.WithTimeout(t.ctx, cardTimeout)
		defer cancel()
		client, err := l.connect(ctx)
		t.update(func() {
			if t.client = client; err != nil {
				t.broken = l.explain(err)
			}
		})
	}()
	return t
}

// update makes a change, and lets the session act on it.
func (t *task) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if s := t.actor(); s != nil {
		s.step()
	}
}

func (t *task) actor() *session {
	if len(t.sessions) == 0 {
		return nil
	}
	return t.sessions[len(t.sessions)-1]
}

func (t *task) attach(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.task, t.sessions = t, append(t.sessions, s)
}

func (t *task) detach(s *session) {
	t.update(func() {
		t.sessions, t.leftAt = slices.DeleteFunc(t.sessions, func(other *session) bool { return other == s }), time.Now()
	})
}

func (t *task) leftFor(d time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.sessions) == 0 && time.Since(t.leftAt) >= d
}

// abandon tells the agent that nobody waits for its task any more.
func (t *task) abandon() {
	t.stop()
	t.mu.Lock()
	client, p := t.client, *t.progress
	t.mu.Unlock()
	cancelTask(client, p)
}

func cancelTask(client *a2aclient.Client, p progress) {
	if p.taskID == "" || p.state.Terminal() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_, _ = client.CancelTask(ctx, &sdk.CancelTaskRequest{ID: p.taskID}) // a courtesy: the agent may be down, or refuse
}

// send gives the agent the turn. The lock is held.
func (t *task) send(text string, metadata map[string]any) {
	message := sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart(text))
	message.ContextID, message.TaskID, message.Metadata = t.progress.contextID, t.progress.taskID, metadata
	t.opened, t.busy, t.room = true, true, maxSpoken
	go func() {
		ctx, cancel := context.WithTimeout(t.ctx, turnTimeout)
		defer cancel()
		err := t.exchange(ctx, message)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = errSlow
		}
		t.update(func() { t.endTurn(err) })
	}()
}

// exchange follows one message until the agent wants the next, or has finished.
func (t *task) exchange(ctx context.Context, message *sdk.Message) error {
	noHistory := new(0)
	request := &sdk.SendMessageRequest{Message: message, Config: &sdk.SendMessageConfig{
		AcceptedOutputModes: []string{"text/plain", "application/json"}, HistoryLength: noHistory,
	}}
	var now progress
	take := func(event sdk.Event) {
		t.update(func() {
			t.queue(t.progress.take(event))
			now = *t.progress
		})
	}
	for event, err := range t.client.SendStreamingMessage(ctx, request) {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && (tooLarge || !now.working()) {
			return err
		} else if err != nil {
			break // the task lives on without its stream
		}
		take(event)
		// A snapshot may still show the state in which the last turn ended.
		if _, isStatus := event.(*sdk.TaskStatusUpdateEvent); isStatus && !now.working() {
			break
		}
	}
	for now.working() {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
		snapshot, err := t.client.GetTask(ctx, &sdk.GetTaskRequest{ID: now.taskID, HistoryLength: noHistory})
		if err != nil {
			return err
		}
		take(snapshot)
	}
	switch {
	case now.failed():
		return fmt.Errorf("its task is in the state %s", now.state)
	case now.state == sdk.TaskStateUnspecified:
		return errors.New("it sent no answer")
	}
	return nil
}

// queue keeps words to be spoken, as far as the turn has room.
func (t *task) queue(words []string) {
	for _, text := range words {
		// Agents often give the same words as an artifact and as their status.
		if text = strings.Join(strings.Fields(text), " "); text == "" || t.room == 0 || text == t.lastQueued {
			continue
		}
		if t.lastQueued = text; len(text) > t.room {
			text, t.room = cutAtSentence(text, t.room), 0
		} else {
			t.room -= len(text)
		}
		t.unspoken = strings.TrimSpace(t.unspoken + " " + text)
	}
}

func cutAtSentence(text string, limit int) string {
	text = strings.ToValidUTF8(text[:limit], "")
	for _, boundary := range []string{". ", "。", " "} {
		if at := strings.LastIndex(text, boundary); at > 0 {
			return text[:at+len(boundary)]
		}
	}
	return text
}

func (t *task) endTurn(err error) {
	t.busy, t.lastQueued = false, ""
	switch p := t.progress; {
	case t.ctx.Err() != nil:
		return
	case err != nil:
		t.failures++
		t.ending = &ending{err: t.link.explain(err)}
		go cancelTask(t.client, *p)
	case p.state == sdk.TaskStateCompleted:
		t.failures, t.ending = 0, &ending{data: p.data}
	default:
		t.failures = 0
		return
	}
	t.progress = newProgress(t.progress.contextID) // any further words start a new task
}

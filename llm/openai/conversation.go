package openai

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/llm"
)

var (
	errUnprepared = errors.New("the session was used before it was given a setup with an audio format")
	errOwnTurns   = errors.New("the server finds the caller's turns though it was told not to, so they are left to it from now on; " +
		"set `turns: {detector: provider}` to begin that way")
)

// conversation is the protocol of one session, without I/O, locks or a clock.
// Requests and server events go in; messages and llm events come out.
type conversation struct {
	out     outbox
	events  eventQueue
	history history
	turns   turns
	replies replies
	err     error

	dialect dialect
	format  audio.Format // the engine's
	config  []byte       // the session as last sent

	live        bool // Listen or Respond has been called, which fixes the config
	confirmed   bool // the server has accepted the setup that replies rest on
	readyOwed   bool
	updatesOwed int // session.update events not yet acknowledged

	toldExpiring bool
	toldFailures []string // the causes of failed transcriptions
}

func newConversation(dialect dialect) *conversation {
	c := &conversation{dialect: dialect}
	c.turns = turns{out: &c.out, report: c.report}
	c.history = newHistory(&c.out, &c.turns)
	c.replies = replies{out: &c.out, report: c.report, spoken: spokenItems{out: &c.out}}
	return c
}

// failure says why the session cannot go on, if it cannot.
func (c *conversation) failure() error { return cmp.Or(c.err, c.out.err, c.events.err) }

func (c *conversation) prepare(setup llm.Setup) {
	if !c.live {
		c.configure(setup)
		c.confirmed = false
	}
	if c.failure() != nil {
		return
	}
	c.history.replace(setup.History, c.live)
	c.readyOwed = true
}

func (c *conversation) configure(setup llm.Setup) {
	if setup.Format < audio.PCM24 || setup.Format > audio.PCMA {
		c.err = permanent(errUnprepared)
		return
	}
	config, err := encode(c.dialect.session(setup))
	if err != nil {
		c.err = permanent(fmt.Errorf("a tool's parameters or the options are not JSON: %w", err))
		return
	}
	c.format = setup.Format
	c.out.setFormat(setup.Format)
	c.history.format, c.history.packAgents = setup.Format, setup.Retry
	c.replies.format, c.replies.instructions = setup.Format, setup.Instructions
	c.replies.textOnly = setup.TextOnly
	c.history.commits, c.replies.follows, c.out.batch = setup.EngineTurns, setup.EngineTurns, quietBatch
	if setup.EngineTurns {
		c.out.batch = followerBatch
	}
	if !bytes.Equal(config, c.config) {
		c.config = config
		c.updatesOwed++
		c.out.send(clientEvent{Type: "session.update", EventID: c.out.newID(tagSetup), Session: config})
	}
}

// prepared fails a session that is used too early.
func (c *conversation) prepared() bool {
	if c.format == 0 {
		c.err = permanent(errUnprepared)
	}
	return c.err == nil
}

func (c *conversation) listen(frames []byte) {
	if c.prepared() {
		c.live = true
		c.out.sendAudio(frames)
	}
}

func (c *conversation) commit(itemID string, continues bool) {
	if c.prepared() {
		c.live = true
		c.turns.commit(itemID, continues)
	}
}

func (c *conversation) add(item llm.Item) {
	if c.prepared() {
		c.history.add(item)
	}
}

func (c *conversation) answer(callID, result string) {
	if c.prepared() {
		c.out.sendLast(clientEvent{Type: "conversation.item.create", Item: toolResult(callID, result)})
	}
}

func (c *conversation) respond(prompt llm.Prompt) {
	if c.prepared() {
		c.live = true
		if c.dialect.xai {
			prompt = xaiPrompt(prompt)
		}
		c.replies.request(prompt)
	}
}

// advance follows each request and each server event, and sends what had to
// wait for the server to name an item or end a response.
func (c *conversation) advance() {
	c.history.resume(c.live)
	c.checkReady()
	c.replies.advance(c.turns.settled() && !c.history.postponed)
	if c.out.holding && c.replies.queued == nil {
		c.out.release()
		c.turns.onReleased()
	}
}

func (c *conversation) expiring() {
	if !c.toldExpiring {
		c.toldExpiring = true
		c.report(llm.Expiring{})
	}
}

// report holds an event back while the setup may yet be refused.
func (c *conversation) report(event llm.Event) {
	if c.confirmed {
		c.events.now(event)
	} else {
		c.events.hold(event)
	}
}

func (c *conversation) checkReady() {
	if c.readyOwed && c.updatesOwed == 0 && c.history.acknowledged() {
		c.readyOwed, c.confirmed = false, true
		c.events.now(llm.Ready{})
		c.events.release()
	}
}

func (c *conversation) handle(event *serverEvent) {
	switch event.Type {
	case "session.updated":
		c.updatesOwed = max(c.updatesOwed-1, 0)
	case "conversation.item.added", "conversation.item.created", "conversation.item.done":
		c.history.onCreated(event.Item.ID)
	case "conversation.item.deleted":
		c.history.onDeleted(event.ItemID)
	case "input_audio_buffer.speech_started", "input_audio_buffer.speech_stopped":
		c.onSpeech(event)
	case "input_audio_buffer.committed":
		c.turns.onCommitted(event.ItemID)
	case "conversation.item.input_audio_transcription.completed":
		if event.Status != "in_progress" {
			c.onTranscribed(event.ItemID, event.Transcript, nil)
		}
	case "conversation.item.input_audio_transcription.failed":
		c.onTranscribed(event.ItemID, "", &event.Error)
	case "error":
		c.onError(&event.Error)
	default:
		c.replies.handle(event)
	}
}

func (c *conversation) onSpeech(event *serverEvent) {
	switch {
	case c.replies.follows && c.dialect.xai: // not known to mean that it will act on them
	case c.replies.follows:
		c.err = errOwnTurns
	case event.Type == "input_audio_buffer.speech_started":
		c.out.batch = 0 // the server is waiting for the turn's end
		c.report(llm.SpeechStarted{ItemID: event.ItemID, At: milliseconds(event.AudioStartMS)})
	default:
		c.out.batch = quietBatch
		c.report(llm.SpeechStopped{ItemID: event.ItemID, At: milliseconds(event.AudioEndMS)})
	}
}

func (c *conversation) onTranscribed(itemID, text string, failure *serverError) {
	switch p := c.turns.find(itemID); {
	case p != nil:
		if c.turns.onTranscribed(p, text, failure != nil); p.turn.forgotten {
			return
		}
	case c.dialect.xai && len(c.turns.unnamed) > 0: // it transcribes as it listens
		c.turns.early = llm.Transcript{ItemID: itemID, Text: text}
	default:
		c.report(llm.Transcript{ItemID: c.history.engineID(itemID), Text: text})
	}
	if failure != nil {
		c.tellFailure(failure)
	}
}

// tellFailure goes by the code, since the message names the item.
func (c *conversation) tellFailure(e *serverError) {
	cause := cmp.Or(e.Code, e.Type)
	if slices.Contains(c.toldFailures, cause) || len(c.toldFailures) == maxRemembered {
		return
	}
	c.toldFailures = append(c.toldFailures, cause)
	advice := ""
	if e.is(codeNotDeployed) {
		advice = "; on Azure, deploy a transcription model and set `transcription` to that deployment's name"
	}
	c.report(llm.Problem{Err: fmt.Errorf("transcription with %s fails: %s%s", c.dialect.transcription, e.words(), advice)})
}

func (c *conversation) onError(e *serverError) {
	switch {
	case e.fatal():
		c.err = e.err()
	case c.dialect.xai && e.nothingToCancel() && c.replies.stopping == stopSent:
		c.replies.finish(&response{Status: "cancelled"}) // it has dropped the response without a word
	case c.replies.onRace(e):
	case !c.confirmed:
		c.err = fmt.Errorf("the server refused the setup: %w", e.err())
	case e.itemGone(), c.dialect.xai && e.says("truncat"): // which only its newer models do
	case c.readyOwed && e.answers(tagSetup):
		c.err = fmt.Errorf("the server refused a correction of the history: %w", e.err())
	case e.answers(tagReply):
		c.replies.onRefused(e.err())
	case e.refusesCommit():
		c.turns.onCommitted("")
		c.report(llm.Problem{Err: e.err()})
	case e.EventID == "" && !e.aboutAnItem():
		c.replies.onDoubt(e.err())
	default:
		c.report(llm.Problem{Err: e.err()})
	}
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

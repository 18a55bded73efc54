package server_test

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

var eventID = regexp.MustCompile(`(?m)^id: (.+)$`)

// readUntil returns a stream's text up to the end of the first event that has want.
func readUntil(t *testing.T, response *http.Response, want string) reply {
	t.Helper()
	var text string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text += lines.Text() + "\n"; lines.Text() == "" && strings.Contains(text, want) {
			return reply{response.Header, text}
		}
	}
	t.Fatalf("the stream ended without %s: %s", want, text)
	return reply{}
}

func TestEventsStartWhereAsked(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	first, firstPath := n.place()
	n.expect(204, "DELETE "+firstPath, "")
	n.await(first, "call.ended")

	stored := n.expect(200, "GET /v1/events?follow=false", "")
	stored.has(t, "call.started", "call.ended", "event: end\n")
	fromNow := n.send("GET /v1/events?type=call.ended,agent.handoff&type=dtmf", "")
	fromStart := n.send("GET /v1/events?from=start", "")
	second, secondPath := n.place()
	ofSecond := n.send("GET /v1/events?type=call.started&session_id="+second.ID(), "")
	n.expect(204, "DELETE "+secondPath, "")

	news := readUntil(t, fromNow, second.ID())
	news.lacks(t, first.ID())
	news.lacks(t, "call.started")
	readUntil(t, fromStart, second.ID()).has(t, first.ID())
	whole, err := io.ReadAll(ofSecond.Body)
	if err != nil {
		t.Fatal(err)
	}
	reply{body: string(whole)}.has(t, "call.started", "event: end\n")

	resumed := n.expect(200, "GET /v1/events?follow=false", "", "Last-Event-ID", eventID.FindStringSubmatch(stored.body)[1])
	resumed.lacks(t, `"seq":1,"time":"`+regexp.MustCompile(`"time":"([^"]+)`).FindStringSubmatch(stored.body)[1])
	resumed.has(t, first.ID(), second.ID())
	n.expect(400, "GET /v1/events", "", "Last-Event-ID", "nonsense")
}

func TestAStreamThatBreaksBeforeItsFirstEventLosesNone(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	n := start(t, server.Config{Redis: redis.URL})
	var place string
	for range 2 { // with nothing stored, and with something
		place = eventID.FindStringSubmatch(readUntil(t, n.send("GET /v1/events", ""), "connected").body)[1]
		line, path := n.place()
		n.expect(204, "DELETE "+path, "")
		readUntil(t, n.send("GET /v1/events?type=call.started", "", "Last-Event-ID", place), line.ID()).lacks(t, "event: gap")
		n.expect(200, "GET /v1/events?follow=false", "").has(t, "call.ended")
	}

	if err := redis.Client().XTrimMaxLen(t.Context(), "callengine:events", 1).Err(); err != nil {
		t.Fatal(err)
	}
	n.expect(200, "GET /v1/events?follow=false", "", "Last-Event-ID", place).has(t, "event: gap\n", "call.ended")
}

// Embed runs the engine as a library, with a tool, a model and a line of its own.
// It places one call, types its argument as the caller, and prints what happens:
//
//	go run ./examples/embed "Where is order 1042?"
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

//go:embed team.yaml
var teamFile []byte

var orders = map[string]string{"1042": "out for delivery", "1043": "being packed"}

// orderStatus is the tool. The engine has checked its arguments against the team file.
func orderStatus(_ context.Context, request call.ToolRequest) (any, error) {
	status, found := orders[request.Args["order"].(string)]
	if !found {
		return nil, errors.New("there is no such order") // the model is told this
	}
	return map[string]string{"status": status}, nil
}

func main() {
	question := cmp.Or(strings.Join(os.Args[1:], " "), "Where is order 1042?")
	if err := run(context.Background(), question, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, question string, out io.Writer) error {
	team, err := agents.Parse("team.yaml", teamFile)
	if err != nil {
		return err
	}
	var server *callengine.Server
	server, err = callengine.Start(ctx, callengine.Config{
		Team:   team,
		Tools:  map[string]call.ToolFunc{"order_status": orderStatus},
		Models: map[string]llm.Model{"main": clerk{}}, // without this, OpenAI's model answers
		OnEvent: func(e call.Event) {
			if answered := show(out, e); answered {
				if live := server.Call(e.SessionID); live != nil {
					live.HangUp()
				}
			}
		},
	})
	if err != nil {
		return err
	}
	live, err := server.StartCall(newLine(), call.Request{Channel: "example"})
	if err == nil {
		err = live.Say(question)
	}

	// Shutdown lets the call finish, and hangs it up if it takes too long.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(ctx))
}

// show prints an event, and reports whether it is the agent's answer.
func show(out io.Writer, e call.Event) (answered bool) {
	payload, err := e.Decode()
	if err != nil {
		log.Print(err)
	}
	switch p := payload.(type) {
	case *event.Message:
		_, _ = fmt.Fprintf(out, "%s: %q\n", p.Role, p.Text)
		return p.Role == llm.Agent
	case *event.ToolCalled:
		_, _ = fmt.Fprintf(out, "tool %s: %s\n", p.Name, p.Status)
	case *event.CallEnded:
		_, _ = fmt.Fprintf(out, "ended: %s\n", p.Reason)
	}
	return false
}

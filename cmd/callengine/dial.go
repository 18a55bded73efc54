package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/node/api"
)

type dialCommand struct {
	Number string `arg:"" help:"Whom to ring: a number, or a tel: or sip: address."`
	Remote remote `embed:""`

	From           string        `placeholder:"NUMBER" help:"The number that they are shown (default: the server's --sip-caller-id)."`
	Team           string        `placeholder:"NAME" env:"-" help:"One of the server's teams (default: its first)."`
	Agent          string        `placeholder:"NAME" help:"The first agent (default: the team's entry)."`
	Userdata       jsonObject    `placeholder:"JSON" help:"The call's userdata."`
	RingTimeout    time.Duration `default:"30s" help:"How long it may ring."`
	IdempotencyKey string        `placeholder:"KEY" help:"Ring only once for this key, however often the command is run."`
}

func (c dialCommand) Run() error {
	server, err := c.Remote.client()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	// Ctrl-C must not leave a call that the command does not know of, or hide how it ended.
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	id, err := server.Dial(lasting, c.IdempotencyKey, api.Offer{
		Dial:      api.Dial{To: c.Number, From: c.From, RingTimeout: c.RingTimeout.String()},
		CallSetup: api.CallSetup{Team: c.Team, Agent: c.Agent, Userdata: c.Userdata.values},
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(endTimeout, giveUp)
		_ = server.HangUp(lasting, id) // if that fails, no end is printed
	})()

	fmt.Printf("Call %s to %s\n\n", safe(id), safe(c.Number))
	talk := &conversation{out: os.Stdout, nameWidth: 12}
	err = server.Events(lasting, client.Query{SessionID: id, Follow: true}, func(e call.Event) error {
		talk.show(e)
		return nil
	})
	switch talk.endReason {
	case "busy", "declined", "no_answer", "failed":
		return fmt.Errorf("the call was not answered: %s", talk.endReason)
	case "model_error", "connection_lost", "node_lost", "internal":
		return fmt.Errorf("the call failed: %s", talk.endReason)
	}
	return err
}

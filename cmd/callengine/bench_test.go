package main

import (
	"strings"
	"testing"
	"time"
)

func TestBenchRefusesFlagsThatCouldOnlyFailLater(t *testing.T) {
	for _, c := range []struct {
		listen  string
		pause   time.Duration
		refused string
	}{
		{"bench.example:8089", 5 * time.Second, ""},
		{"[::1]:8089", 0, ""},
		{":8089", 0, "--model-listen"},
		{"0.0.0.0:8089", 0, "--model-listen"},
		{"127.0.0.1:0", 0, "--model-listen"},
		{"127.0.0.1:99999", 0, "--model-listen"},
		{"", 6 * time.Second, "--handoff-pause"},
	} {
		err := (&benchCommand{
			Calls: 1, Duration: time.Second, Codec: "opus", Profile: "zero", Handoff: "silent", Policy: "none",
			PrintTeam: true, ModelListen: c.listen, HandoffPause: c.pause,
		}).Validate()
		if (err != nil) != (c.refused != "") || err != nil && !strings.Contains(err.Error(), c.refused) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

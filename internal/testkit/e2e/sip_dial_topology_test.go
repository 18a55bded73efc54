//go:build topology

package e2e

import (
	"os"
	"runtime/pprof"
	"strings"
	"testing"
)

func TestAHundredOutgoingCallsLeaveNothingBehind(t *testing.T) {
	udpSockets := func() (count int) {
		table, _ := os.ReadFile("/proc/self/net/udp")
		files, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skipf("open files cannot be listed: %v", err)
		}
		for _, file := range files {
			target, _ := os.Readlink("/proc/self/fd/" + file.Name())
			if inode, ok := strings.CutPrefix(target, "socket:["); ok && strings.Contains(string(table), " "+strings.TrimSuffix(inode, "]")+" ") {
				count++
			}
		}
		return count
	}
	before := udpSockets()
	node := dialSIPp(t, 100)
	pollUntil(t, "the calls' goroutines to end", func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder cannot fail
		return node.Engine().Active() == 0 && !strings.Contains(stacks.String(), "callengine/call") && !strings.Contains(stacks.String(), "sip.(*leg)")
	})
	// The node keeps its SIP port and its WebRTC port.
	if left := udpSockets() - before; left != 2 {
		t.Errorf("the node has %d UDP sockets, want 2", left)
	}
	var active struct{ Calls []sipRecord }
	if !node.get("/v1/calls?status=active", &active) || len(active.Calls) > 0 {
		t.Errorf("the store has %d calls that have not ended", len(active.Calls))
	}
}

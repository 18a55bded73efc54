package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// recordedCall places a call in which the agent says something, and ends it.
func (n node) recordedCall() (path string) {
	line, path := n.place()
	n.expect(http.StatusAccepted, "POST "+path+"/messages", `{"text": "Billing"}`)
	n.await(line, "agent.handoff")
	n.expect(http.StatusNoContent, "DELETE "+path, "")
	return path
}

func TestARecordingIsServedAndErased(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	n := start(t, server.Config{Record: dir, APIKey: testKey})
	n.expect(http.StatusOK, "GET /v1/team", "").has(t, `"recorded":true`)
	path := n.recordedCall()
	route := "GET " + path + "/recording"

	whole := n.expect(http.StatusOK, route, "")
	sound, err := audio.ReadWAV(strings.NewReader(whole.body), audio.PCMU)
	if err != nil || whole.header.Get("Content-Type") != "audio/wav" || !audio.PCMU.Loud(sound[len(sound)-audio.PCMU.FrameSize():]) {
		t.Errorf("the recording does not end in the agent's voice: %v %v", whole.header, err)
	}
	if part := n.expect(http.StatusPartialContent, route, "", "Range", "bytes=40-99"); part.body != whole.body[40:100] {
		t.Errorf("the range is %q", part.body)
	}
	n.expect(http.StatusRequestedRangeNotSatisfiable, route, "", "Range", "bytes=999999999-")
	n.as("").expect(http.StatusUnauthorized, route, "")
	n.as(n.expect(http.StatusCreated, "POST /v1/tickets", "{}").field(t, "ticket")).expect(http.StatusForbidden, route, "")
	n.expect(http.StatusNotFound, "GET /v1/calls/..%2Fother/recording", "").has(t, "no such call")

	// A file may outlive its call, as after a restart with the embedded Redis.
	if err := os.WriteFile(filepath.Join(dir, "forgotten.call.wav"), []byte(whole.body), 0o600); err != nil {
		t.Fatal(err)
	}
	n.expect(http.StatusNotFound, "DELETE /v1/calls/forgotten?erase=true", "")
	n.expect(http.StatusNotFound, "DELETE /v1/calls/"+strings.Repeat("é", 60)+"?erase=true", "") // too long for a file's name
	n.expect(http.StatusNoContent, "DELETE "+path+"?erase=true", "")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the folder still has %v", left)
	}
}

func TestRecordingsAcrossNodes(t *testing.T) {
	t.Parallel()
	redis, dir := redistest.Start(t).URL, t.TempDir()
	holder, sharer := start(t, server.Config{Redis: redis, Record: dir}), start(t, server.Config{Redis: redis, Record: dir})
	apart, without := start(t, server.Config{Redis: redis, Record: t.TempDir()}), start(t, server.Config{Redis: redis})
	path := holder.recordedCall()
	route := "GET " + path + "/recording"

	if holder.expect(http.StatusOK, route, "").body != sharer.expect(http.StatusOK, route, "").body {
		t.Error("two nodes with one folder gave different recordings")
	}
	apart.expect(http.StatusNotFound, route, "").has(t, "another --record folder")
	without.expect(http.StatusNotFound, route, "").has(t, "keeps no recordings")

	without.expect(http.StatusNoContent, "DELETE "+path+"?erase=true", "")
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if left, _ := os.ReadDir(dir); len(left) == 0 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the folder still has %v", left)
		}
	}
}

//go:build unix

package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	callIDLine  = regexp.MustCompile(`(?m)^Call (\w+)$`)
	// What differs from run to run: times, a call's ID, and what the page leaves out.
	variablePart = regexp.MustCompile(`\d+ ms\b|[\d\\.]+s\b|\b\w{26}\b|…`)
)

// TestTutorial does what the page says, from where the command has been installed.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	_, steps, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "\n## 2. ")
	r := tutorialReader{t: t, dir: t.TempDir(), address: "127.0.0.1:" + redistest.FreePort(t)}
	for _, block := range fencedBlock.FindAllStringSubmatch(steps, -1) {
		switch kind, text := block[1], block[2]; kind {
		case "yaml":
			r.save(text)
		case "diff":
			r.edit(text)
		case "sh":
			r.run(text)
		case "text":
			r.expect(text)
		default:
			t.Fatalf("what should a reader do with a block of %s?", kind)
		}
	}
	if r.callID == "" || r.unread {
		t.Fatalf("the tutorial placed the call %q, and its last command printed:\n%s", r.callID, r.output)
	}
}

type tutorialReader struct {
	t                    *testing.T
	dir, address, callID string

	output         string // of the last command
	failed, unread bool
}

// file reads the one that a block names in its first line.
func (r *tutorialReader) file(block string) (path, content string) {
	name := strings.TrimSuffix(strings.Fields(block)[1], ",")
	path = filepath.Join(r.dir, name)
	data, _ := os.ReadFile(path) // its first block makes it
	return path, string(data)
}

func (r *tutorialReader) write(path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *tutorialReader) save(block string) {
	path, content := r.file(block)
	r.write(path, content+block)
}

// edit takes a diff that only adds lines.
func (r *tutorialReader) edit(block string) {
	path, content := r.file(block)
	var before, after string
	_, diff, _ := strings.Cut(block, "\n")
	for line := range strings.Lines(diff) {
		if after += line[1:]; line[0] == ' ' {
			before += line[1:]
		}
	}
	if !strings.Contains(content, before) {
		r.t.Fatalf("%s lacks:\n%s", path, before)
	}
	r.write(path, strings.Replace(content, before, after, 1))
}

func (r *tutorialReader) run(line string) {
	if r.unread {
		r.t.Fatalf("the page does not show what was printed before %s", line)
	}
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", "exec "+strings.ReplaceAll(line, "127.0.0.1:8080", r.address))
	cmd.Dir, cmd.Env = r.dir, []string{
		"PATH=" + os.Getenv("PATH"), "ID=" + r.callID, "GORACE=atexit_sleep_ms=0", "CALLENGINE_VOICE_MODEL=none",
		"CALLENGINE_LISTEN=" + r.address, "CALLENGINE_SERVER=" + r.address, "CALLENGINE_RTC_LISTEN=127.0.0.1:0",
	}
	if strings.HasPrefix(line, "callengine serve") {
		r.leaveRunning(cmd)
		return
	}
	output, err := cmd.CombinedOutput()
	r.output, r.failed, r.unread = string(output), err != nil, true
	if id := callIDLine.FindStringSubmatch(r.output); id != nil {
		r.callID = id[1]
	}
}

func (r *tutorialReader) leaveRunning(cmd *exec.Cmd) {
	cmd.Stderr = r.t.Output()
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if reply, err := http.Get("http://" + r.address + "/readyz"); err == nil {
			_ = reply.Body.Close()
			return
		}
	}
	r.t.Fatal("the engine did not start")
}

// expect wants each line that is shown. Their order is free, since tools finish in any.
func (r *tutorialReader) expect(shown string) {
	r.unread = false
	if r.failed != strings.HasPrefix(shown, "FAIL") {
		r.t.Fatalf("the command failed: %t. It printed:\n%s", r.failed, r.output)
	}
	for line := range strings.Lines(shown) {
		pattern := variablePart.ReplaceAllString(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), ".+")
		if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(r.output) {
			r.t.Fatalf("the page shows\n%sbut the command printed:\n%s", line, r.output)
		}
	}
}

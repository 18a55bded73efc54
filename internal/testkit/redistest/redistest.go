// Package redistest runs a real redis-server for a test.
package redistest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const startTimeout = 20 * time.Second

// Server is a redis-server on a loopback port. It ends with its test.
type Server struct {
	Addr string // host:port
	URL  string // redis://host:port

	t      testing.TB
	dir    string
	args   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server, or skips the test if redis-server is not installed.
// args are more of its command line, such as "--requirepass", "secret".
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is missing: install Redis to run this test")
	}
	s := &Server{t: t, dir: t.TempDir(), args: args}
	t.Cleanup(s.Stop)
	// Another process may take the port between the choice and the start.
	for range 3 {
		s.Addr = net.JoinHostPort("127.0.0.1", FreePort(t))
		s.URL = "redis://" + s.Addr
		if s.launch() {
			return s
		}
	}
	t.Fatalf("redis-server did not start:\n%s", s.log())
	return nil
}

// FreePort returns a loopback TCP port on which nothing listens.
func FreePort(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// Client returns a client of the server, closed with the test.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Stop kills the server. Every write that it acknowledged is in its append-only file.
func (s *Server) Stop() {
	if s.cmd == nil {
		return
	}
	_ = s.cmd.Process.Kill() // fails only if it has already exited
	<-s.exited
	s.cmd = nil
}

// Restart runs the server again, on the same port and with its data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	if !s.launch() {
		s.t.Fatalf("redis-server did not start again:\n%s", s.log())
	}
}

// launch reports whether the server came to accept connections.
func (s *Server) launch() bool {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Addr)
	config := filepath.Join(s.dir, "redis.conf") // Sentinel needs a file to write to
	if err := os.WriteFile(config, nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
	_ = os.Remove(s.logFile())
	cmd := exec.Command("redis-server", append([]string{
		config, "--bind", host, "--port", port, "--dir", s.dir, "--logfile", s.logFile(),
		"--save", "", "--appendonly", "yes", "--appendfsync", "no",
	}, s.args...)...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	// The log is read, and not the port, which could be another process's.
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		if log := s.log(); strings.Contains(log, "Ready to accept connections") || strings.Contains(log, "Sentinel ID is") {
			return true
		}
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		s.Stop()
		return false
	}
}

func (s *Server) logFile() string { return filepath.Join(s.dir, "redis.log") }

func (s *Server) log() string {
	text, _ := os.ReadFile(s.logFile()) // not there until the server has written to it
	return string(text)
}

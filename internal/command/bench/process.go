package bench

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	startTimeout = 2 * time.Minute // Python's imports can take long on a busy machine
	stopTimeout  = 8 * time.Second
	stderrKept   = 4 << 10
)

// process is a child that lives until its standard input is closed.
type process struct {
	name    string
	ready   notice
	command *exec.Cmd
	stdin   io.Closer
	stderr  tail // read only after exited
	exited  chan struct{}
}

func startRole(ctx context.Context, role string, config any, hear func(notice)) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startProcess(ctx, role, []string{self, ChildCommand, role}, config, hear)
}

// startProcess returns once the child has told its address. The config goes by
// pipe, since it may hold a password.
func startProcess(ctx context.Context, name string, argv []string, config any, hear func(notice)) (*process, error) {
	p := &process{name: name, command: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	p.command.Stderr = &p.stderr
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("starting the %s: %w", name, err)
	}
	p.stdin = stdin
	ready := make(chan notice, 1)
	go p.read(stdout, ready, hear)
	_ = json.NewEncoder(stdin).Encode(config) // a child that cannot read it exits

	select {
	case p.ready = <-ready:
		return p, nil
	case <-p.exited:
		return nil, p.died()
	case <-time.After(startTimeout):
		err = fmt.Errorf("the %s did not start in %s", name, startTimeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.stop()
	return nil, err
}

func (p *process) read(stdout io.Reader, ready chan<- notice, hear func(notice)) {
	defer close(p.exited)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var n notice
		switch {
		case json.Unmarshal(lines.Bytes(), &n) != nil: // a library's chatter
		case n.Address != "":
			ready <- n
		case hear != nil:
			hear(n)
		}
	}
	_ = p.command.Wait()
}

// died is nil while the process runs, and then gives its last words.
func (p *process) died() error {
	select {
	case <-p.exited:
		words := cmp.Or(strings.TrimPrefix(strings.TrimSpace(string(p.stderr)), "callengine: "), "it gave no reason")
		return fmt.Errorf("the %s stopped (%s): %s", p.name, p.command.ProcessState, words)
	default:
		return nil
	}
}

func (p *process) stop() {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrKept):]
	return len(data), nil
}

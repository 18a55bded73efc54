// Callengine runs voice calls that are handed from one agent to another.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/callengine/callengine/internal/command/client"
)

// cli lists the commands. Each has its own file, with a Run method that may ask
// for a zerolog.Logger.
type cli struct {
	Serve    serveCommand    `cmd:"" help:"Run the engine and its web console."`
	Call     callCommand     `cmd:"" help:"Place a call from the terminal and print it."`
	Dial     dialCommand     `cmd:"" help:"Have a server ring someone, and print the call."`
	Validate validateCommand `cmd:"" help:"Check a team file."`
	Check    checkCommand    `cmd:"" help:"Try a team on its real models, which is billed."`
	Events   eventsCommand   `cmd:"" help:"Print or follow the events of calls."`
	Stats    statsCommand    `cmd:"" help:"Count the handoffs of stored calls, by edge or by version."`
	Bench    benchCommand    `cmd:"" help:"Measure handoffs and the cost of calls, under load."`
	Explain  explainCommand  `cmd:"" help:"Say what went wrong in the handoffs of a call."`
	Test     testCommand     `cmd:"" help:"Run conversations against a team, on scripted models or real ones."`
	Replay   replayCommand   `cmd:"" help:"Give stored calls to a changed team, and say what differs."`
	Version  versionCommand  `cmd:"" help:"Print the version."`

	BenchChild benchChildCommand `cmd:"" hidden:""`

	LogLevel string `enum:"debug,info,warn,error" default:"info" help:"The least level to log: ${enum}."`
}

func main() {
	unsetEmptyVariables()
	var flags cli
	parser := kong.Must(&flags,
		kong.Name("callengine"),
		kong.Description("Voice calls that are handed from agent to agent, with no dead air and no lost word."),
		kong.DefaultEnvars("CALLENGINE"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		withDays,
		serveDefaults(),
	)
	command, err := parser.Parse(withHabits(os.Args[1:]))
	if err != nil {
		fmt.Fprintf(os.Stderr, "callengine: %s\nSee callengine --help.\n", safeLines(err.Error()))
		os.Exit(2)
	}
	err = command.Run(newLog(flags.LogLevel))
	if errors.Is(err, context.Canceled) {
		os.Exit(130) // as a shell reports an interrupt
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "callengine: %s\n", safeLines(advise(err)))
		os.Exit(1)
	}
}

// advise puts a refusal for the key in the command's terms: the server's own speak of a header.
func advise(err error) string {
	if refusal, ok := errors.AsType[*client.Problem](err); ok && refusal.Status == http.StatusUnauthorized {
		return "the server refused the request: give its API key in CALLENGINE_API_KEY, or with --api-key"
	}
	return err.Error()
}

// withHabits understands the ways that other programs are asked for help or a version.
func withHabits(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

// unsetEmptyVariables gives a flag its default when its variable is blank, as
// compose files and .env templates leave them.
func unsetEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "CALLENGINE_") {
			_ = os.Unsetenv(name)
		}
	}
}

// newLog logs to standard error: for people on a terminal, and as JSON otherwise.
func newLog(levelName string) zerolog.Logger {
	level, _ := zerolog.ParseLevel(levelName) // the flag's enum has checked it
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return log.Level(level).With().Timestamp().Logger()
}

// interruptible returns a context that ends at Ctrl-C. A second one ends the process.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

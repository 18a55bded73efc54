// Bench measures the engine, beside its peers and against its targets, and
// writes the tables and the chart of docs/performance.md. measure.sh runs it.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/callengine/callengine/internal/command/bench"
)

type flags struct {
	Rows       []string `arg:"" optional:"" help:"The rows to measure (default: all)."`
	Out        string   `default:"docs/performance" help:"The folder for each row's JSON, and for the chart of all that it holds. Their tables go into FOLDER.md, if there is one."`
	VoiceModel string   `env:"CALLENGINE_VOICE_MODEL" type:"existingfile" placeholder:"FILE" help:"A copy of silero_vad.onnx."`
	Publish    bool     `help:"Measure nothing, and write the tables and the chart from the JSON that is there."`
	Redis      string   `required:"" help:"The URL of a real Redis."`
	Python     string   `required:"" help:"A Python that has peers/requirements.txt."`
	Bridge     string   `required:"" help:"The program built from peers/bridge."`
	Trial      bool     `help:"Check the set-up with a few short calls. The figures mean nothing, and go to a temporary folder."`
}

func main() {
	log.SetFlags(0)
	var err error
	if len(os.Args) == 3 && os.Args[1] == bench.ChildCommand {
		err = bench.Child(os.Args[2])
	} else {
		var f flags
		kong.Parse(&f, kong.Name("bench/measure.sh"))
		err = f.run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (f flags) run() (err error) {
	if f.Publish {
		return publish(f.Out)
	}
	if f.VoiceModel == "" {
		return errors.New("name a copy of silero_vad.onnx with --voice-model or CALLENGINE_VOICE_MODEL")
	}
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	for _, name := range f.Rows {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no row %q: the rows are %v", name, names)
		}
	}
	if f.Trial {
		f.Out, err = os.MkdirTemp("", "callengine-trial-")
	}
	if err := cmp.Or(err, os.MkdirAll(f.Out, 0o755)); err != nil {
		return err
	}
	var failures error
	for _, row := range rows {
		if len(f.Rows) > 0 && !slices.Contains(f.Rows, row.name) {
			continue
		}
		s := &sheet{flags: f, Row: row.name, Machine: describeMachine(), Runs: map[string]*bench.Result{}}
		start := time.Now()
		row.measure(s)
		fmt.Printf("%s took %s\n", row.name, time.Since(start).Round(time.Second))
		if failures = errors.Join(failures, s.err); s.err == nil {
			failures = errors.Join(failures, s.save())
		}
	}
	return errors.Join(failures, publish(f.Out))
}

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/node/api"
)

// rig is the model and the engine of a run.
type rig struct {
	model, engine endpoint
	api           *client.Client
	dial          dialer
	processes     []*process
	unpin         func() // nil unless the engine has cores of its own

	mu        sync.Mutex
	toolCalls map[int][]toolCall // by caller
	openings  []opening
}

func startRig(ctx context.Context, o Options) (*rig, error) {
	r := &rig{toolCalls: map[int][]toolCall{}}
	if err := r.start(ctx, o); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

func (r *rig) start(ctx context.Context, o Options) error {
	if o.speech() && !o.hasVoiceModel() && o.Server == "" && o.Peer == nil {
		return errors.New("--detector voice needs --voice-model, a copy of silero_vad.onnx: the benchmark fetches nothing")
	}
	model, err := startRole(ctx, "model", modelConfig{
		Listen: cmp.Or(o.ModelListen, "127.0.0.1:0"), Profile: o.delays(), Speech: o.speech(),
		Handoff: o.Handoff, TargetDelay: o.TargetDelay, Typed: o.Turns > 0,
	}, r.hear)
	if err != nil {
		return err
	}
	r.processes, r.model = append(r.processes, model), endpoint{url: "http://" + model.ready.Address}

	address, sipAddress := o.Server, ""
	if address == "" {
		engine, err := startEngine(ctx, o, model.ready.Address)
		if err != nil {
			return err
		}
		r.processes, address = append(r.processes, engine), engine.ready.Address
		sipAddress = engine.ready.SIP
		if o.EngineCores > 0 {
			if r.unpin, err = shareCores(o.EngineCores, engine.command.Process.Pid, model.command.Process.Pid); err != nil {
				return fmt.Errorf("--engine-cores %d: %w", o.EngineCores, err)
			}
		}
	}
	if r.api, err = client.New(address, o.APIKey); err != nil {
		return err
	}
	r.engine = endpoint{r.api.URL(), o.APIKey}
	if r.dial = webRTC(r.engine); o.SIP {
		r.dial = overSIP(sipAddress)
	}
	if o.Server != "" {
		return r.checkTeam(ctx, o)
	}
	return nil
}

func startEngine(ctx context.Context, o Options, model string) (*process, error) {
	if o.Peer != nil {
		return startProcess(ctx, "peer", o.Peer, PeerConfig{modelURL(model)}, nil)
	}
	return startRole(ctx, "engine", engineConfig{Team(o, model), o.Redis, cmp.Or(o.MaxCalls, maxCalls+1), o.EngineCores, o.SIP, o.VoiceModel}, nil)
}

// checkTeam keeps the callers off a team whose models cost money, and the
// report from naming settings that were not in force.
func (r *rig) checkTeam(ctx context.Context, o Options) error {
	team, err := r.api.Team(ctx)
	if err != nil {
		return fmt.Errorf("reading the server's team: %w", err)
	}
	if !slices.ContainsFunc(team.Agents, func(a api.Agent) bool { return a.Model == o.modelName() }) {
		return errors.New("the server does not have this benchmark's team: run the same command with --print-team, and serve the file that it prints")
	}
	return nil
}

// checkDetector catches a server that has no voice model, and so left the turns to the model.
func (r *rig) checkDetector(ctx context.Context, sessionID string, want agents.Detector) error {
	record, err := r.api.Call(ctx, sessionID)
	if err != nil {
		return fmt.Errorf("reading the first call: %w", err)
	}
	for _, e := range record.Events {
		payload, _ := e.Decode() // only one type matters
		if started, ok := payload.(*event.CallStarted); ok && started.Detector != string(want) {
			return fmt.Errorf("the server finds turns by %q, and not by %q: check its --voice-model", started.Detector, want)
		}
	}
	return nil
}

func (r *rig) hear(n notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := n.ToolCall; call != nil {
		r.toolCalls[call.Caller] = append(r.toolCalls[call.Caller], *call)
	}
	if n.Opening != nil {
		r.openings = append(r.openings, *n.Opening)
	}
}

// whileAlive gives a context that ends when a process stops, so that a long run
// does not go on measuring nothing.
func (r *rig) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	for _, p := range r.processes {
		go func() {
			<-p.exited
			cancel()
		}()
	}
	return ctx, cancel
}

// died tells of a process that has stopped before its time.
func (r *rig) died() (err error) {
	for _, p := range r.processes {
		err = errors.Join(err, p.died())
	}
	return err
}

// stop returns when all that the model reported has been heard.
func (r *rig) stop() {
	for _, p := range slices.Backward(r.processes) {
		p.stop()
	}
	if r.unpin != nil {
		r.unpin()
	}
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sound/voicemodel"
)

// callFormat is that of the caller's default codec, Opus.
const callFormat = audio.PCM24

type callCommand struct {
	Server string `placeholder:"URL" help:"The server to call (default: an engine of the command's own)."`
	APIKey string `placeholder:"KEY" help:"That server's API key."`
	Team   string `placeholder:"FILE" help:"The team of the command's own engine (default: the built-in example)."`
	Script string `placeholder:"FILE" help:"A conversation file that scripted models follow in place of the team's. Its caller's lines are the default turns."`

	VoiceModel string `placeholder:"FILE" help:"A copy of silero_vad.onnx, which tells speech from noise, or none (default: fetched once, if the team needs it)."`

	Agent    string     `placeholder:"NAME" help:"The first agent (default: the team's entry)."`
	Userdata jsonObject `placeholder:"JSON" help:"The call's userdata."`
	Say      []string   `sep:"none" placeholder:"TEXT" help:"Type a turn. Repeat it, or mix it with --play, for more."`
	Play     []string   `sep:"none" placeholder:"WAV" help:"Speak a turn from a file."`
	Record   string     `placeholder:"WAV" help:"Save the call in stereo: the caller on the left, the agents on the right."`
}

// jsonObject is a flag whose numbers keep all their digits.
type jsonObject struct{ values map[string]any }

func (o *jsonObject) UnmarshalText(text []byte) error {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if !json.Valid(text) || decoder.Decode(&o.values) != nil {
		return errors.New(`expected a JSON object, such as '{"name": "Ada"}'`)
	}
	return nil
}

func (c callCommand) Run(commandLine *kong.Context, log zerolog.Logger) error {
	ctx, stop := interruptible()
	defer stop()
	turns, err := c.turns(commandLine)
	if err != nil {
		return err
	}
	// The variable is also serve's, where it names a folder.
	if c.Record == os.Getenv("CALLENGINE_RECORD") && !strings.EqualFold(filepath.Ext(c.Record), ".wav") {
		c.Record = ""
	}
	if err := checkWritable(c.Record); err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	if c.Server == "" {
		config, err := c.ownConfig(log)
		if err != nil {
			return err
		}
		if c.Script != "" {
			script, err := followScript(c.Script, &config)
			if err != nil {
				return err
			}
			defer script.Close()
			turns = c.takePart(script, turns)
		}
		own, err := server.Start(ctx, config)
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = own.Shutdown(ctx) // its Redis ends with it, so there is nothing to lose
		}()
		c.Server = own.URL()
	} else if c.Script != "" {
		return errors.New("--script is for the command's own engine: give it to the server instead, or leave --server out")
	} else if c.Team != "" {
		log.Warn().Msg("--team is not used, since the server has a team of its own")
	}
	return c.place(ctx, turns)
}

// takePart starts the call as the script does, and types its lines, unless flags say otherwise.
func (c *callCommand) takePart(script *teamtest.Script, turns []turn) []turn {
	if c.Agent = cmp.Or(c.Agent, script.Request().Agent); c.Userdata.values == nil {
		c.Userdata.values = script.Request().Userdata
	}
	if len(c.Say)+len(c.Play) > 0 {
		return turns
	}
	turns = nil
	for _, line := range script.Lines() {
		turns = append(turns, turn{text: line})
	}
	return turns
}

func (c callCommand) ownConfig(log zerolog.Logger) (server.Config, error) {
	team, err := loadTeam(c.Team, log)
	if log.GetLevel() > zerolog.DebugLevel {
		log = log.Level(zerolog.ErrorLevel) // the conversation tells the rest
	}
	return server.Config{Team: team, VoiceModel: cmp.Or(c.VoiceModel, voicemodel.Fetch), Log: log, Version: version()}, err
}

func (c callCommand) place(ctx context.Context, turns []turn) error {
	api, err := client.New(c.Server, c.APIKey)
	if err != nil {
		return err
	}
	team, err := api.Team(ctx)
	if err != nil {
		return err
	}
	talk := &conversation{api: api, out: os.Stdout, sound: newRecording(c.Record != "")}
	dialing, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	talk.line, err = caller.Dial(dialing, caller.Config{
		Server: api.URL(), APIKey: c.APIKey, Agent: c.Agent, Userdata: c.Userdata.values, OnFrame: talk.sound.hear, Rejoin: true,
	})
	if err != nil {
		return err
	}
	defer talk.line.Close()
	if c.Record == "" {
		return talk.run(ctx, team, turns)
	}
	file, err := os.Create(c.Record)
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	err = talk.run(ctx, team, turns)
	return errors.Join(err, talk.sound.save(file), file.Close())
}

// turn is something for the caller to say: speech if there is any, or else typed text.
type turn struct {
	text   string
	speech []byte
}

// turns lists --say and --play in the order given, or else the example's lines.
func (c callCommand) turns(commandLine *kong.Context) ([]turn, error) {
	byFlag := map[string][]turn{}
	for _, text := range c.Say {
		if strings.TrimSpace(text) == "" {
			return nil, errors.New("--say needs some text")
		}
		byFlag["say"] = append(byFlag["say"], turn{text: text})
	}
	for _, path := range c.Play {
		speech, err := teamtest.ReadSpeech(path, callFormat)
		if err != nil {
			return nil, fmt.Errorf("--play: %w", err)
		}
		byFlag["play"] = append(byFlag["play"], turn{speech: speech})
	}
	if len(byFlag) == 0 {
		return exampleTurns(), nil
	}
	var turns []turn
	for _, word := range commandLine.Path {
		if word.Flag != nil && len(byFlag[word.Flag.Name]) > 0 {
			turns = append(turns, byFlag[word.Flag.Name][0])
			byFlag[word.Flag.Name] = byFlag[word.Flag.Name][1:]
		}
	}
	// What is left came from the environment.
	return append(append(turns, byFlag["say"]...), byFlag["play"]...), nil
}

func exampleTurns() (turns []turn) {
	for _, line := range example.Lines() {
		turns = append(turns, turn{speech: line.Audio(callFormat)})
	}
	return turns
}

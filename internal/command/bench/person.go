package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/command/client"
)

const (
	patience = 15 * time.Second // for a line to connect, or an agent to be heard
	// A caller answers after one to two times this.
	thinkingTime = 200 * time.Millisecond
	noiseLength  = 100 * time.Millisecond
)

// roomNoise is a microphone's hiss, at about -60 dBFS. Digital silence would
// let an engine skip decoding that real callers never spare it.
func roomNoise(f audio.Format) []byte {
	samples := make([]int16, f.Rate()/int(time.Second/noiseLength))
	for i := range samples {
		samples[i] = int16(rand.N(113) - 56)
	}
	return f.Encode(nil, samples)
}

// attempt is a turn that a caller took, and what they then heard.
type attempt struct {
	caller        int
	target        int       // the tone of the agent who is to answer
	asked, spoken time.Time // when the caller began and finished speaking
	sounds        []sound
	working       time.Time // when the working sound began; zero for never
}

// person is one caller. All but the ear belongs to their own goroutine.
type person struct {
	number int
	speech bool // says a phrase, and not tones alone
	ear    *ear
	line   line
	noise  []byte
	with   int // the index in cast of the agent on the line
}

// connect returns when the greeting has been heard out.
func (p *person) connect(ctx context.Context, dial dialer) (err error) {
	dialing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if p.line, err = dial(dialing, p.ear); err != nil {
		return err
	}
	p.noise = roomNoise(p.ear.codec.Format())
	return p.hearOut(ctx)
}

func (p *person) hangUp() {
	if p.line != nil {
		p.line.Close()
	}
}

// say returns when the last frame has been sent.
func (p *person) say(ctx context.Context, speech []byte) (time.Time, error) {
	select {
	case at, sent := <-p.line.Play(speech):
		if !sent {
			return at, p.line.Err()
		}
		return at, nil
	case <-p.line.Done():
		return time.Time{}, p.line.Err()
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}

var errUnheard = errors.New("was not heard")

// await listens until the agent has been heard, and then so much quiet.
func (p *person) await(ctx context.Context, quiet time.Duration, noise []byte) error {
	agent := cast[p.with]
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if since, heard := p.ear.quietAfter(agent.tone); heard && (quiet == 0 || since >= quiet) {
			return nil
		}
		if _, err := p.say(ctx, noise); err != nil {
			return err
		}
	}
	err := fmt.Errorf("the agent %s %w within %s", agent.name, errUnheard, patience)
	other := cast[1-p.with]
	if _, heard := p.ear.quietAfter(other.tone); heard {
		return fmt.Errorf("%w; %s answered, as when the model has not made out the caller's tones", err, other.name)
	}
	return err
}

func (p *person) hearOut(ctx context.Context) error {
	return p.await(ctx, thinkingTime+rand.N(thinkingTime), p.noise)
}

func (p *person) idle(ctx context.Context) (err error) {
	for err == nil {
		_, err = p.say(ctx, p.noise)
	}
	return err
}

// ask returns at the first sound of the agent who is to answer.
func (p *person) ask(ctx context.Context, wants int) (a attempt, err error) {
	voice := request.inTones
	if p.speech {
		voice = request.inSpeech
	}
	p.ear.forget()
	a = attempt{caller: p.number, target: cast[p.with].tone, asked: time.Now()}
	if a.spoken, err = p.say(ctx, voice(request{p.number, wants}, p.ear.codec.Format())); err == nil {
		err = p.await(ctx, 0, p.noise)
	}
	a.sounds, a.working = p.ear.heard(), p.ear.workingSince()
	return a, err
}

// typeTurns builds up a history as fast as the model's network allows.
func (p *person) typeTurns(ctx context.Context, api *client.Client, turns int, taken func()) error {
	for range turns {
		p.ear.forget()
		if err := api.Say(ctx, p.line.ID(), questionText); err != nil {
			return err
		}
		if err := p.await(ctx, frame/2, p.noise[:p.ear.codec.Format().FrameSize()]); err != nil {
			return err
		}
		taken()
	}
	return nil
}

// handOff asks for the other agent, and returns at its first sound.
func (p *person) handOff(ctx context.Context) (attempt, error) {
	p.with = 1 - p.with
	return p.ask(ctx, p.with)
}

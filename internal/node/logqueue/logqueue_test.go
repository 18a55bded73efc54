package logqueue

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func TestLinesComeOutAsTheyWouldHaveWithNoQueue(t *testing.T) {
	logTo := func(w io.Writer) zerolog.Logger {
		return zerolog.New(w).Level(zerolog.InfoLevel).With().Str("app", "shop").Logger().
			Hook(zerolog.HookFunc(func(e *zerolog.Event, level zerolog.Level, message string) { e.Str("hook", level.String()+message) }))
	}
	write := func(log zerolog.Logger) {
		log.Debug().Msg("left out")
		log.Warn().Int64("big", 1<<62+1).Err(errors.New("<é>")).Strs("list", []string{"a"}).Msg("two\n\"lines\"")
		log.Info().Send()
		_, _ = log.With().Str("level", "error").Logger().Write([]byte("from net/http\n"))
	}
	var direct, queued bytes.Buffer
	write(logTo(&direct))
	synctest.Test(t, func(*testing.T) {
		log, queue := Start(logTo(&queued))
		write(log)
		queue.Close()
	})
	if queued.String() != direct.String() {
		t.Errorf("got\n%swant\n%s", &queued, &direct)
	}
}

// slowReader takes a line whenever it is let.
type slowReader struct {
	let  <-chan time.Time
	text strings.Builder
}

func (r *slowReader) Write(p []byte) (int, error) {
	<-r.let
	return r.text.Write(p)
}

func TestASlowLogGetsAllThatFitsAndTheNumberOfTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, began := &slowReader{let: time.Tick(5 * time.Millisecond)}, time.Now()
		log, queue := Start(zerolog.New(reader))
		log.Info().Msg("line")
		synctest.Wait() // the reader has that one in hand
		for range size + 7 {
			log.Info().Msg("line")
		}
		if waited := time.Since(began); waited > 0 {
			t.Errorf("logging took %v", waited)
		}
		queue.Close()
		text := reader.text.String()
		if got := strings.Count(text, `"message":"line"`); got != size+1 || !strings.Contains(text, `"dropped":7,`) || !strings.Contains(text, "delayed_ms") {
			t.Errorf("%d lines, from %.300s", got, text)
		}
	})
}

func TestCloseGivesUpOnALogThatHasStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		let, began := make(chan time.Time), time.Now()
		defer close(let)
		log, queue := Start(zerolog.New(&slowReader{let: let}))
		log.Info().Msg("line")
		queue.Close()
		queue.Close()
		if waited := time.Since(began).Round(time.Second); waited != patience {
			t.Errorf("closing took %v", waited)
		}
	})
}

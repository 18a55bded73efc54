package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// embedded is a Redis inside the process. Its password keeps other local users out.
type embedded struct {
	url    string
	server *miniredis.Miniredis
	stop   context.CancelFunc
	clock  sync.WaitGroup
}

func startEmbedded() (*embedded, error) {
	password := rand.Text()
	server := miniredis.NewMiniRedis()
	server.RequireAuth(password)
	if err := server.StartAddr("127.0.0.1:0"); err != nil {
		return nil, fmt.Errorf("cannot start the embedded Redis: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &embedded{url: "redis://:" + password + "@" + server.Addr(), server: server, stop: stop}
	e.clock.Go(func() {
		// miniredis expires keys only when it is told that time has passed.
		for last := time.Now(); sleep(ctx, time.Second); {
			now := time.Now()
			server.FastForward(now.Sub(last))
			last = now
		}
	})
	return e, nil
}

func (e *embedded) close() {
	if e == nil {
		return
	}
	e.stop()
	e.clock.Wait()
	e.server.Close()
}

package server

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop the program that has it, or choose another port with --listen", address)
	} else if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

func urlOf(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// rooted puts back the slash that a prefix such as "/calls/" strips, since access is decided by the path.
func rooted(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/") {
			r = r.Clone(r.Context())
			r.URL.Path = "/" + r.URL.Path
			if r.URL.RawPath != "" {
				r.URL.RawPath = "/" + r.URL.RawPath
			}
		}
		handler.ServeHTTP(w, r)
	})
}

// serveHTTP serves in the background, until stop is called.
func serveHTTP(listener net.Listener, handler http.Handler, config Config) (stop func()) {
	log := config.Log
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    10 * time.Second, // bodies too, which are read even when the request is refused
		WriteTimeout:   time.Minute,      // event streams and profiles set their own
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       stdlog.New(log.With().Str("level", "error").Logger(), "", 0),
	}
	limitConnections(server, config.maxConnections, log)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("the API has stopped answering")
		}
	}()
	return func() {
		// Browsers keep spare connections open, which Shutdown would wait for.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
		<-stopped
	}
}

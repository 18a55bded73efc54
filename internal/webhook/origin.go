package webhook

import (
	"context"
	"time"
)

// Origin is the run of a tool that a request belongs to, for a client that traces it.
type Origin struct {
	SessionID, Agent, Tool string
	StartedAt              time.Time
}

type originKey struct{}

// WithOrigin marks the requests that are sent under a context.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns what WithOrigin was given, if anything.
func OriginOf(ctx context.Context) (origin Origin, ok bool) {
	origin, ok = ctx.Value(originKey{}).(Origin)
	return origin, ok
}

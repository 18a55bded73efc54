package store

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// missing reports a nil reply. It does not unwrap, because the client wraps the
// same error when Sentinel knows no master, and that is an outage.
func missing(err error) bool { return err == redis.Nil }

// wrongType reports that another program has put a value of another type at a key.
func wrongType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

// failure returns the first error that trying again could mend. A missing key
// and a key of the wrong type both read as empty.
func failure(cmds ...redis.Cmder) error {
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !missing(err) && !wrongType(err) {
			return err
		}
	}
	return nil
}

// exec runs a pipeline and returns its first failure. Afterwards every command
// that may not have run has an error, even if the connection was never made.
func exec(ctx context.Context, pipe redis.Pipeliner) error {
	cmds, err := pipe.Exec(ctx)
	if first := failure(cmds...); first != nil {
		return first
	}
	if err == nil || missing(err) || wrongType(err) {
		return nil
	}
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
	return err
}

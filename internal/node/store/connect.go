package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
)

const connectTimeout = 3 * time.Second

// connect returns a client of a Redis whose stored format this build can use.
// Its errors never hold the URL's password.
func connect(ctx context.Context, rawURL string) (redis.UniversalClient, error) {
	client, addr, err := newClient(strings.TrimSpace(rawURL))
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := handshake(ctx, client, addr); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

// newClient does not dial. addr names the server in messages.
func newClient(rawURL string) (client redis.UniversalClient, addr string, err error) {
	// The parser's own errors quote the URL, and an unescaped password can end
	// up in any part of it.
	u, err := url.Parse(rawURL)
	if !strings.Contains(rawURL, "://") {
		return nil, "", errors.New("write it as redis://[user:password@]host:port[/database]")
	}
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, "", errors.New("write it as redis://[user:password@]host:port[/database], " +
			"with any of / ? # % @ in the password percent-encoded, and further hosts as ?addr=host:port")
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	if scheme != "redis" && scheme != "rediss" {
		topology = "unknown"
	}
	u.Scheme = scheme
	switch topology {
	case "":
		return singleClient(u)
	case "sentinel":
		return sentinelClient(u)
	case "cluster":
		return clusterClient(u)
	}
	return nil, "", errors.New("it must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)")
}

// The store does its own retrying, so each client below is set to fail soon.

func singleClient(u *url.URL) (redis.UniversalClient, string, error) {
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, "", err
	}
	o.ContextTimeoutEnabled, o.DialerRetries = true, 1
	o.MaxRetries = cmp.Or(o.MaxRetries, 1)
	o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, ioTimeout), cmp.Or(o.ReadTimeout, ioTimeout)
	return redis.NewClient(o), o.Addr, nil
}

func sentinelClient(u *url.URL) (redis.UniversalClient, string, error) {
	query := u.Query()
	user, password := query.Get("sentinel_username"), query.Get("sentinel_password")
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	u.RawQuery = query.Encode()
	if u.Port() == "" && u.Host != "" {
		u.Host = strings.TrimSuffix(u.Host, ":") + ":26379"
	}
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, "", err
	}
	if o.MasterName == "" {
		return nil, "", errors.New("add ?master_name=NAME, the name under which Sentinel knows the master")
	}
	// As in the other forms, user:password@ is for the server that has the data.
	o.Username, o.Password = cmp.Or(o.Username, o.SentinelUsername), cmp.Or(o.Password, o.SentinelPassword)
	o.SentinelUsername, o.SentinelPassword = user, password
	o.ContextTimeoutEnabled, o.DialerRetries = true, 1
	o.MaxRetries = cmp.Or(o.MaxRetries, 1)
	o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, ioTimeout), cmp.Or(o.ReadTimeout, ioTimeout)
	return redis.NewFailoverClient(o), strings.Join(o.SentinelAddrs, ", "), nil
}

func clusterClient(u *url.URL) (redis.UniversalClient, string, error) {
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, "", err
	}
	o.ContextTimeoutEnabled, o.DialerRetries = true, 1
	o.DialTimeout, o.ReadTimeout = cmp.Or(o.DialTimeout, ioTimeout), cmp.Or(o.ReadTimeout, ioTimeout)
	return redis.NewClusterClient(o), strings.Join(o.Addrs, ", "), nil
}

// handshake marks an empty Redis with this build's format, and refuses a newer one.
func handshake(ctx context.Context, client redis.UniversalClient, addr string) error {
	var stored string
	err := client.SetNX(ctx, formatKey, format, 0).Err()
	if err == nil {
		stored, err = client.Get(ctx, formatKey).Result()
	}
	var refusal redis.Error
	refused := errors.As(err, &refusal)
	// One node of a Cluster may own that key, but would refuse most others.
	if _, isCluster := client.(*redis.ClusterClient); !isCluster && (err == nil || refused) && client.ClusterInfo(ctx).Err() == nil {
		return fmt.Errorf("the Redis at %s is part of a Cluster: start the URL with redis+cluster://", addr)
	}
	switch {
	case redis.IsAuthError(err):
		return fmt.Errorf("the Redis at %s wants a password, or refused the one given: "+
			"write it as redis://[user]:password@host:port", addr)
	case errors.Is(err, redis.Nil) && !missing(err):
		return fmt.Errorf("the Sentinel at %s knows no master of that master_name", addr)
	case wrongType(err):
		// Reported below, as any other value that is not a version.
	case troubleIn(err) != nil:
		return fmt.Errorf("the Redis at %s cannot be used (%w). %s", addr, err, troubleIn(err).Detail)
	case refused:
		return fmt.Errorf("the Redis at %s cannot be used: %w", addr, err)
	case err != nil:
		return fmt.Errorf("cannot reach Redis at %s: %w", addr, err)
	}
	switch version, err := strconv.Atoi(strings.TrimSpace(stored)); {
	case err != nil || version < 1:
		return fmt.Errorf("%s in the Redis at %s is not a format version: delete that key, or use another database", formatKey, addr)
	case version > format:
		return fmt.Errorf("the Redis at %s holds format %d (%s), and this build knows only format %d: upgrade callengine",
			addr, version, formatKey, format)
	}
	return nil
}

// clientLog takes the lines that go-redis would print on standard error. The
// library has one logger for the process, so the store opened last gets them.
type clientLog struct {
	install sync.Once
	to      atomic.Pointer[zerolog.Logger]
}

var theClientLog clientLog

func logClientTo(log zerolog.Logger) {
	theClientLog.to.Store(&log)
	theClientLog.install.Do(func() { redis.SetLogger(&theClientLog) })
}

// Printf logs at debug level, since the store reports each outage itself, once.
func (l *clientLog) Printf(_ context.Context, format string, args ...any) {
	l.to.Load().Debug().Msgf(format, args...)
}

package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
)

// Trouble is something that can be wrong with Redis.
type Trouble struct {
	Cause  string `json:"cause" doc:"A fixed word, as in the metric callengine_redis_trouble."`
	Detail string `json:"detail" doc:"What is wrong, and the setting to look at."`

	signs []string      // an error reply has one of these
	lasts time.Duration // after it was last seen
}

// A refusal shows again at each retry. A loss shows once, and must last until somebody looks.
const (
	refusalLasts = 3 * time.Second
	lossLasts    = time.Minute
)

var (
	// Unreachable is for whoever finds that Redis does not answer.
	Unreachable = &Trouble{Cause: "unreachable", lasts: refusalLasts,
		Detail: "Redis does not answer: check that it runs, and the address in --redis"}
	evicting = &Trouble{Cause: "evicting", lasts: lossLasts,
		Detail: "Redis is evicting keys, so stored calls are being lost: set maxmemory-policy to noeviction, and raise maxmemory or lower --retention"}
	emptied = &Trouble{Cause: "emptied", lasts: lossLasts,
		Detail: "Redis has lost its keys, to FLUSHALL, FLUSHDB, eviction or a restart without appendonly: live calls are written again, and ended ones are gone"}
	rolledBack = &Trouble{Cause: "rolled_back", lasts: lossLasts,
		Detail: "Redis has lost its latest writes, as in a failover or a restart without appendonly: this node writes its own again"}

	// Troubles lists every kind.
	Troubles = []*Trouble{
		Unreachable, evicting, emptied, rolledBack,
		{Cause: "full", lasts: refusalLasts, signs: []string{"OOM command not allowed"},
			Detail: "Redis is full and refuses writes: raise maxmemory, or lower --retention"},
		{Cause: "denied", lasts: refusalLasts, signs: []string{"NOPERM", "The user executing the script can't", "ACL failure in script"},
			Detail: "Redis's ACL refuses a command, key or channel: give the engine's user ~callengine:* &callengine:* +@all -@dangerous +info"},
		{Cause: "password", lasts: refusalLasts, signs: []string{"WRONGPASS", "NOAUTH"},
			Detail: "Redis refuses the user or password in --redis: check requirepass, or the ACL user"},
		{Cause: "read_only", lasts: refusalLasts, signs: []string{"READONLY"},
			Detail: "Redis is a replica and takes no writes: give --redis the master, or use redis+sentinel://"},
		{Cause: "cannot_save", lasts: refusalLasts, signs: []string{"MISCONF"},
			Detail: "Redis cannot write to its disk and so refuses writes: free the disk that its dir is on, or see stop-writes-on-bgsave-error"},
		{Cause: "too_few_replicas", lasts: refusalLasts, signs: []string{"NOREPLICAS"},
			Detail: "Redis has too few replicas and so refuses writes: bring one back, or lower min-replicas-to-write"},
	}
)

// troubleIn returns what an error of Redis's shows, or nil.
func troubleIn(err error) *Trouble {
	if err == nil || missing(err) {
		return nil
	}
	for _, trouble := range Troubles {
		if slices.ContainsFunc(trouble.signs, func(sign string) bool { return strings.Contains(err.Error(), sign) }) {
			return trouble
		}
	}
	return nil
}

// troubles knows what is wrong now, and logs the start and the end of each spell.
// As a hook of the client, it sees the replies to every part of the node.
type troubles struct {
	log zerolog.Logger

	mu     sync.Mutex
	seen   map[*Trouble]time.Time // of those that last
	spells map[*Trouble]int
}

func newTroubles(log zerolog.Logger) *troubles {
	return &troubles{log: log, seen: map[*Trouble]time.Time{}, spells: map[*Trouble]int{}}
}

func (t *troubles) note(trouble *Trouble, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.seen[trouble]; !known {
		t.spells[trouble]++
		level := zerolog.ErrorLevel
		if trouble == rolledBack {
			level = zerolog.WarnLevel
		}
		t.log.WithLevel(level).Err(err).Str("cause", trouble.Cause).Msg(trouble.Detail + "; calls go on")
	}
	t.seen[trouble] = time.Now()
}

// answered ends the spells that are over. Only a Redis that answers can show that.
func (t *troubles) answered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for trouble, at := range t.seen {
		if trouble == Unreachable || time.Since(at) > trouble.lasts {
			delete(t.seen, trouble)
			t.log.Info().Str("cause", trouble.Cause).Msg("this trouble with Redis no longer shows")
		}
	}
}

// Trouble reports whether one is present, and how many spells of it there have been.
func (r *Redis) Trouble(trouble *Trouble) (present bool, spells int) {
	r.troubles.mu.Lock()
	defer r.troubles.mu.Unlock()
	_, present = r.troubles.seen[trouble]
	return present, r.troubles.spells[trouble]
}

// refusal is an outage whose cause is known.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return ErrOutage }

// Explain words an outage by its cause, if Redis answers and refuses. It leaves other errors as they are.
func (r *Redis) Explain(err error) error {
	for _, trouble := range Troubles {
		if present, _ := r.Trouble(trouble); present && trouble.signs != nil && errors.Is(err, ErrOutage) {
			return refusal(trouble.Detail)
		}
	}
	return err
}

// Check lists what is wrong with Redis now.
func (r *Redis) Check(ctx context.Context) (found []Trouble) {
	err := r.Ping(ctx)
	for _, trouble := range Troubles {
		present, _ := r.Trouble(trouble)
		if trouble == Unreachable {
			present = err != nil && troubleIn(err) == nil
		}
		if present {
			found = append(found, *trouble)
		}
	}
	return found
}

// optionalCommands are those that the engine and its client can do without.
var optionalCommands = []string{"info", "client", "cluster", "command", "hello"}

func (t *troubles) see(cmd redis.Cmder, err error) {
	if trouble := troubleIn(err); trouble != nil && !slices.Contains(optionalCommands, cmd.Name()) {
		t.note(trouble, errors.New(strings.ToUpper(cmd.Name())+": "+err.Error()))
	}
}

func (t *troubles) DialHook(next redis.DialHook) redis.DialHook { return next }

func (t *troubles) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		t.see(cmd, err)
		return err
	}
}

func (t *troubles) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			t.see(cmd, cmd.Err())
		}
		return err
	}
}

// examiner asks Redis for what no refusal shows. One goroutine owns it.
type examiner struct {
	*backend
	mu      sync.Mutex       // a Cluster's masters are asked at once
	evicted map[string]int64 // by a server's run_id
	warned  bool
}

func (e *examiner) run(ctx context.Context) {
	for e.examine(ctx); sleep(ctx, e.tuning.heartbeat); {
		e.examine(ctx)
	}
}

func (e *examiner) examine(life context.Context) {
	ctx, cancel := context.WithTimeout(life, ioTimeout)
	defer cancel()
	switch err := e.client.Ping(ctx).Err(); {
	case life.Err() != nil:
		return
	case err != nil && troubleIn(err) == nil:
		e.troubles.note(Unreachable, err)
		return
	}
	e.troubles.answered()
	ask := func(ctx context.Context, server *redis.Client) error {
		e.read(server.InfoMap(ctx)) // which is empty if the user may not ask
		return nil
	}
	switch client := e.client.(type) {
	case *redis.ClusterClient:
		_ = client.ForEachMaster(ctx, ask)
	case *redis.Client:
		_ = ask(ctx, client)
	}
}

func (e *examiner) read(info *redis.InfoCmd) {
	evicted, err := strconv.ParseInt(info.Item("Stats", "evicted_keys"), 10, 64)
	if err != nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	server, policy := info.Item("Server", "run_id"), info.Item("Memory", "maxmemory_policy")
	if before, known := e.evicted[server]; known && evicted > before {
		e.troubles.note(evicting, errors.New("maxmemory-policy is "+policy))
	}
	e.evicted[server] = evicted
	risky := policy != "noeviction" && info.Item("Memory", "maxmemory") != "0"
	if risky && !e.warned {
		e.Log.Warn().Str("policy", policy).Msg("Redis will evict stored calls once it is full: set maxmemory-policy to noeviction")
	}
	e.warned = e.warned || risky
}

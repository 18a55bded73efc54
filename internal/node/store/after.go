package store

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// afterKey is a sorted set of the listings of ended calls that have work left,
// by the Unix ms at which a node may next take it up. A call enters it before
// it leaves the holders, so a node that dies in between leaves it to the sweeper.
const afterKey = "callengine:{index}:after"

// deliveriesKey is a queue of the same kind, of the calls whose events are still
// to be sent to webhooks. A call enters it as it is listed as active.
const deliveriesKey = "callengine:{index}:deliveries"

// Job is the right to do a call's remaining work of one kind, for a while.
type Job struct {
	SessionID string
	queue     string // its key
	listing   string
	until     int64 // its score; whoever takes the job next gives it a higher one
}

// The scripts go by Redis's clock, so that the nodes' need not agree.
const nowInLua = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
`

var takeJobs = redis.NewScript(nowInLua + `
local taken = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', now), 'LIMIT', 0, ARGV[2])
local score = string.format('%.0f', now + ARGV[1])
for _, listing in ipairs(taken) do
  redis.call('ZADD', KEYS[1], score, listing)
end
return {now + ARGV[1], taken}`)

var postponeJob = redis.NewScript(nowInLua + `
local held = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not held or tonumber(held) ~= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], string.format('%.0f', now + ARGV[3]), ARGV[1])
return now + ARGV[3]`)

// TakeJobs takes up to count jobs that are due, new ones first. Nobody else gets
// them until the lease is over.
func (r *Redis) TakeJobs(ctx context.Context, count int, lease time.Duration) ([]Job, error) {
	return r.take(ctx, afterKey, count, lease)
}

// QueueDeliveries says that a team has webhooks. Until then the node neither queues nor takes such jobs.
func (r *Redis) QueueDeliveries() { r.queue.delivers.Store(true) }

// TakeDeliveries is TakeJobs for the calls, live or ended, whose events go to webhooks.
func (r *Redis) TakeDeliveries(ctx context.Context, count int, lease time.Duration) ([]Job, error) {
	if !r.queue.delivers.Load() {
		return nil, nil
	}
	return r.take(ctx, deliveriesKey, count, lease)
}

// ListedActive reports whether a job's call is in the index as a live one.
func (r *Redis) ListedActive(ctx context.Context, job Job) (bool, error) {
	score := r.client.ZScore(ctx, activeKey, job.listing)
	return score.Err() == nil, failure(score)
}

func (r *Redis) take(ctx context.Context, queue string, count int, lease time.Duration) ([]Job, error) {
	reply, err := takeJobs.Run(ctx, r.client, []string{queue}, lease.Milliseconds(), count).Slice()
	if err != nil {
		return nil, fmt.Errorf("take jobs from Redis: %w", err)
	}
	until, _ := reply[0].(int64)
	taken, _ := reply[1].([]any)
	jobs := make([]Job, len(taken))
	for i, member := range taken {
		name, _ := member.(string)
		jobs[i] = Job{SessionID: listing(name).sessionID(), queue: queue, listing: name, until: until}
	}
	return jobs, nil
}

// Postpone keeps a job from everyone for delay: to renew its lease, or to leave
// it for later. It reports false if the job has been taken over, or erased.
func (r *Redis) Postpone(ctx context.Context, job *Job, delay time.Duration) (held bool, err error) {
	until, err := postponeJob.Run(ctx, r.client, []string{job.queue}, job.listing, job.until, delay.Milliseconds()).Int64()
	if err != nil || until == 0 {
		return false, err
	}
	job.until = until
	return true, nil
}

// FinishJob takes a job out of the queue.
func (r *Redis) FinishJob(ctx context.Context, job Job) error {
	return r.client.ZRem(ctx, job.queue, job.listing).Err()
}

// Flush waits until Redis has all that this store's journals were given.
func (r *Redis) Flush(ctx context.Context) error { return r.queue.awaitAll(ctx) }

// Attachments are fields of the call's meta hash, so they expire and are erased with it.
const attachmentPrefix = "after:"

var attach = redis.NewScript(`
if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 1`)

// Attach keeps a value with a call. It returns [ErrNotFound] if the call has gone.
func (r *Redis) Attach(ctx context.Context, id, name, value string) error {
	kept, err := attach.Run(ctx, r.client, []string{metaKey(id)}, attachmentPrefix+name, value).Bool()
	if err == nil && !kept {
		return ErrNotFound
	}
	return err
}

// Attachment reads what Attach kept, and is empty if there is none.
func (r *Redis) Attachment(ctx context.Context, id, name string) (string, error) {
	value := r.client.HGet(ctx, metaKey(id), attachmentPrefix+name)
	return value.Val(), failure(value)
}

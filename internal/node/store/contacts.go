package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	callsPerContact   = 10
	contactAttachment = "contact" // the key under which the call is filed
)

// contactKey names a sorted set of session ids, by the Unix ms of their expiry.
func contactKey(contact string) string {
	return fmt.Sprintf("callengine:contact:%x", sha256.Sum256([]byte(contact)))
}

var fileCall = redis.NewScript(`
redis.call('ZADD', KEYS[1], 'NX', ARGV[2], ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[3])
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1 - ARGV[4])
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[5]) then redis.call('PEXPIRE', KEYS[1], ARGV[5]) end
return 1`)

// FileUnder adds an ended call to a contact's latest, for as long as the call is kept.
func (r *Redis) FileUnder(ctx context.Context, id, contact string) error {
	key := contactKey(contact)
	if err := r.Attach(ctx, id, contactAttachment, key); err != nil {
		return err
	}
	ttl, err := r.client.PTTL(ctx, metaKey(id)).Result()
	if err != nil || ttl <= 0 {
		return err
	}
	now := time.Now()
	if err := fileCall.Run(ctx, r.client, []string{key}, id, now.Add(ttl).UnixMilli(), now.UnixMilli(), callsPerContact, ttl.Milliseconds()).Err(); err != nil {
		return err
	}
	// An erasure meanwhile may have looked before the call was filed.
	if kept, err := r.client.Exists(ctx, metaKey(id)).Result(); err != nil || kept == 1 {
		return err
	}
	return r.client.ZRem(ctx, key, id).Err()
}

// CallsOf lists the session ids of a contact's latest calls, newest first.
func (r *Redis) CallsOf(ctx context.Context, contact string, count int) ([]string, error) {
	unexpired := &redis.ZRangeBy{Min: strconv.FormatInt(time.Now().UnixMilli(), 10), Max: "+inf", Count: int64(count)}
	return r.client.ZRevRangeByScore(ctx, contactKey(contact), unexpired).Result()
}

// unfile takes a call from under its contact, if it has one.
func (r *Redis) unfile(ctx context.Context, id string) error {
	key, err := r.Attachment(ctx, id, contactAttachment)
	if err != nil || key == "" {
		return err
	}
	return r.client.ZRem(ctx, key, id).Err()
}

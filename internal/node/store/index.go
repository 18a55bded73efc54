package store

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// These scripts change the ended calls and their terms together, so that the two
// counts differ only when the indexer has work.
const (
	dropTermsInLua = `
local function dropTerms(listing)
  for term in string.gmatch(redis.call('HGET', KEYS[3], listing) or '', '%S+') do
    redis.call('ZREM', KEYS[2], term .. listing)
  end
end
`
	fileScript = dropTermsInLua + `
if ARGV[3] == '1' and not redis.call('ZSCORE', KEYS[1], ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], 0, ARGV[1])
dropTerms(ARGV[1])
redis.call('HSET', KEYS[3], ARGV[1], ARGV[2])
for term in string.gmatch(ARGV[2], '%S+') do
  redis.call('ZADD', KEYS[2], 0, term .. ARGV[1])
end
return 1`
	unfileScript = dropTermsInLua + `
for _, listing in ipairs(ARGV) do
  redis.call('ZREM', KEYS[1], listing)
  dropTerms(listing)
  redis.call('HDEL', KEYS[3], listing)
end
return 1`
)

var endedKeys = []string{endedKey, termsKey, termsOfKey}

// ifListed keeps fileEnded from bringing back a call that has just been erased.
const ifListed = true

func fileEnded(ctx context.Context, pipe redis.Pipeliner, l listing, t terms, onlyIfListed bool) {
	pipe.Eval(ctx, fileScript, endedKeys, string(l), strings.Join(t, " "), onlyIfListed)
}

// filedTerms reads the terms of those of the calls that have been filed as ended.
func (b *backend) filedTerms(ctx context.Context, listings []listing) (map[listing]terms, error) {
	names := make([]string, len(listings))
	for i, l := range listings {
		names[i] = string(l)
	}
	read, filed := b.client.HMGet(ctx, termsOfKey, names...), map[listing]terms{}
	for i, value := range read.Val() {
		if text, ok := value.(string); ok {
			filed[listings[i]] = strings.Fields(text)
		}
	}
	return filed, failure(read)
}

func listActive(ctx context.Context, pipe redis.Pipeliner, l listing, node string) []redis.Cmder {
	return []redis.Cmder{
		pipe.HSet(ctx, holdersKey, string(l), node),
		pipe.ZAdd(ctx, activeKey, redis.Z{Member: string(l)}),
	}
}

// listEnded adds before it removes, so that a reader who looks at the active
// calls and then at the ended ones finds the call.
func listEnded(ctx context.Context, pipe redis.Pipeliner, l listing, t terms, expiry time.Time) {
	pipe.ZAdd(ctx, expiryKey, redis.Z{Member: string(l), Score: float64(expiry.UnixMilli())})
	fileEnded(ctx, pipe, l, t, !ifListed)
	pipe.ZAddNX(ctx, afterKey, redis.Z{Member: string(l)})
	pipe.ZRem(ctx, activeKey, string(l))
	pipe.HDel(ctx, holdersKey, string(l))
}

func unlist(ctx context.Context, pipe redis.Pipeliner, listings ...string) {
	pipe.ZRem(ctx, activeKey, listings)
	pipe.Eval(ctx, unfileScript, endedKeys, listings)
	pipe.ZRem(ctx, afterKey, listings)
	pipe.ZRem(ctx, deliveriesKey, listings)
	pipe.ZRem(ctx, expiryKey, listings)
	pipe.HDel(ctx, holdersKey, listings...)
}

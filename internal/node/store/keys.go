package store

import (
	"fmt"
	"strings"
	"time"
)

// format is the version of what this build stores.
const format = 1

const (
	formatKey = "callengine:format"
	sharedKey = "callengine:events"

	// The index shares one Cluster slot. Its members are listings.
	activeKey  = "callengine:{index}:active"  // sorted set, in lexical order
	endedKey   = "callengine:{index}:ended"   // sorted set, in lexical order
	expiryKey  = "callengine:{index}:expiry"  // sorted set of ended calls, by Unix ms of expiry
	holdersKey = "callengine:{index}:holders" // hash: active call → node

	// The ended calls by their terms, and the way back for when the call's own keys have expired.
	termsKey   = "callengine:{index}:terms"    // sorted set of a term and a listing, in lexical order
	termsOfKey = "callengine:{index}:terms-of" // hash: listing → its terms, between spaces
)

func heartbeatKey(node string) string { return "callengine:{index}:node:" + node }
func leaseKey(node string) string     { return "callengine:{index}:lease:" + node }

// markKey shares the Cluster slot of the shared stream, whose losses nothing else would show.
func markKey(node string) string { return "callengine:mark:{" + sharedKey + "}:" + node }

func userdataKey(id string) string { return "callengine:call:{" + id + "}:userdata" }
func eventsKey(id string) string   { return "callengine:call:{" + id + "}:events" }
func metaKey(id string) string     { return "callengine:call:{" + id + "}:meta" }

// fenceKey exists once a call has been taken from its node. It names the new
// holder, or none if the call was ended as lost. It outlives the call's keys,
// so that a node that wakes cannot bring an erased call back.
func fenceKey(id string) string { return "callengine:fence:{" + id + "}" }

// listing names a call in the index. Listings sort as their calls started.
type listing string

const listingTimeDigits = 16

func newListing(started time.Time, id string) listing {
	return listing(fmt.Sprintf("%0*d:%s", listingTimeDigits, min(max(started.UnixMicro(), 0), 1e16-1), id))
}

func (l listing) sessionID() string {
	_, id, _ := strings.Cut(string(l), ":")
	return id
}

func (l listing) valid() bool {
	digits, id, _ := strings.Cut(string(l), ":")
	return len(digits) == listingTimeDigits && strings.Trim(digits, "0123456789") == "" && id != ""
}

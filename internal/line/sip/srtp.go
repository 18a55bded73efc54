package sip

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/pion/srtp/v3"
)

const (
	usualSuite   = "AES_CM_128_HMAC_SHA1_80"
	replayWindow = 1024 // packets
)

var suites = map[string]struct {
	profile   srtp.ProtectionProfile
	key, salt int // bytes
}{
	usualSuite:                {srtp.ProtectionProfileAes128CmHmacSha1_80, 16, 14},
	"AES_CM_128_HMAC_SHA1_32": {srtp.ProtectionProfileAes128CmHmacSha1_32, 16, 14},
	"AEAD_AES_128_GCM":        {srtp.ProtectionProfileAeadAes128Gcm, 16, 12},
	"AEAD_AES_256_GCM":        {srtp.ProtectionProfileAeadAes256Gcm, 32, 12},
}

// key is an SDES crypto attribute (RFC 4568). The zero key stands for plain RTP.
type key struct {
	tag    uint64
	suite  string
	secret []byte // the master key, then the salt
}

func newKey(suite string) key {
	k := key{tag: 1, suite: suite, secret: make([]byte, suites[suite].key+suites[suite].salt)}
	_, _ = rand.Read(k.secret) // never fails
	return k
}

// parseKey refuses key indexes and session parameters, which change the packets.
func parseKey(text string) (k key, ok bool) {
	fields := strings.Fields(text)
	if len(fields) != 3 || strings.ContainsAny(strings.TrimPrefix(fields[2], "inline:"), ":;") {
		return k, false
	}
	encoded, _, _ := strings.Cut(strings.TrimPrefix(fields[2], "inline:"), "|")
	secret, secretErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	tag, tagErr := strconv.ParseUint(fields[0], 10, 30)
	suite, known := suites[fields[1]]
	return key{tag, fields[1], secret}, secretErr == nil && tagErr == nil && known && len(secret) == suite.key+suite.salt
}

func (k key) attribute() string {
	return fmt.Sprintf("%d %s inline:%s", k.tag, k.suite, base64.StdEncoding.EncodeToString(k.secret))
}

// cipher protects one direction of a stream. Its context is nil for plain RTP.
type cipher struct {
	key     key
	context *srtp.Context
}

// rekey keeps the context, and with it the rollover count, if the key is the same.
func (c *cipher) rekey(k key) {
	if k.suite == c.key.suite && bytes.Equal(k.secret, c.key.secret) {
		return
	}
	suite := suites[k.suite]
	context, err := srtp.CreateContext(k.secret[:suite.key], k.secret[suite.key:], suite.profile, srtp.SRTPReplayProtection(replayWindow))
	if err != nil {
		panic(err) // parseKey has checked the lengths, and a call never goes back to plain RTP
	}
	c.key, c.context = k, context
}

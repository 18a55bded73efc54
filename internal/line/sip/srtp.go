package sip

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/pion/srtp/v3"
)

const (
	usualSuite   = "AES_CM_128_HMAC_SHA1_80"
	replayWindow = 1024 // packets
	maxMasters   = 16
)

var suites = map[string]struct {
	profile   srtp.ProtectionProfile
	key, salt int // bytes
}{
	usualSuite:                {srtp.ProtectionProfileAes128CmHmacSha1_80, 16, 14},
	"AES_CM_128_HMAC_SHA1_32": {srtp.ProtectionProfileAes128CmHmacSha1_32, 16, 14},
	"AES_256_CM_HMAC_SHA1_80": {srtp.ProtectionProfileAes256CmHmacSha1_80, 32, 14},
	"AES_256_CM_HMAC_SHA1_32": {srtp.ProtectionProfileAes256CmHmacSha1_32, 32, 14},
	"AEAD_AES_128_GCM":        {srtp.ProtectionProfileAeadAes128Gcm, 16, 12},
	"AEAD_AES_256_GCM":        {srtp.ProtectionProfileAeadAes256Gcm, 32, 12},
}

// key is an SDES crypto attribute (RFC 4568). The zero key stands for plain RTP.
type key struct {
	tag          uint64
	suite        string
	masters      []master
	clearReports bool // RTCP is signed but not encrypted
}

type master struct {
	secret string // the key, then the salt
	index  string // the MKI that its packets carry, if any
}

func newKey(suite string) key {
	secret := make([]byte, suites[suite].key+suites[suite].salt)
	_, _ = rand.Read(secret) // never fails
	return key{tag: 1, suite: suite, masters: []master{{secret: string(secret)}}}
}

// parseKey refuses the session parameters that would leave the audio open or
// unsigned, and those that it cannot honour.
func parseKey(text string) (k key, ok bool) {
	fields := strings.Fields(text)
	if len(fields) < 3 {
		return k, false
	}
	tag, err := strconv.ParseUint(fields[0], 10, 30)
	k = key{tag: tag, suite: strings.ToUpper(fields[1])}
	suite, known := suites[k.suite]
	for text := range strings.SplitSeq(fields[2], ";") {
		m, ok := parseMaster(text)
		clashes := func(other master) bool { return other.index == m.index || len(other.index) != len(m.index) }
		if !ok || len(m.secret) != suite.key+suite.salt || len(k.masters) == maxMasters || slices.ContainsFunc(k.masters, clashes) {
			return k, false
		}
		k.masters = append(k.masters, m)
	}
	for _, parameter := range fields[3:] {
		switch name, value, _ := strings.Cut(strings.ToUpper(parameter), "="); {
		case name == "UNENCRYPTED_SRTCP":
			k.clearReports = true
		case name == "KDR" && value == "0": // as some say that keys are derived once
		case name == "WSH", name == "FEC_ORDER", name == "FEC_KEY", strings.HasPrefix(name, "-"):
		default:
			return k, false
		}
	}
	return k, err == nil && known
}

// parseMaster reads inline:KEY|LIFETIME|MKI:LENGTH, of which the last two are
// optional. Keeping to the lifetime is up to the key's owner.
func parseMaster(text string) (m master, ok bool) {
	method, text, _ := strings.Cut(text, ":")
	parts := strings.Split(text, "|")
	secret, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(parts[0], "="))
	if number, size, indexed := strings.Cut(parts[len(parts)-1], ":"); indexed {
		value, valueErr := strconv.ParseUint(number, 10, 64)
		length, lengthErr := strconv.ParseUint(size, 10, 7)
		if valueErr != nil || lengthErr != nil || length == 0 || value>>(8*length) != 0 {
			return m, false
		}
		m.index = string(new(big.Int).SetUint64(value).FillBytes(make([]byte, length)))
	}
	m.secret = string(secret)
	return m, err == nil && strings.EqualFold(method, "inline")
}

// attribute writes a key of ours.
func (k key) attribute() string {
	text := fmt.Sprintf("%d %s inline:%s", k.tag, k.suite, base64.StdEncoding.EncodeToString([]byte(k.masters[0].secret)))
	if k.clearReports {
		text += " UNENCRYPTED_SRTCP"
	}
	return text
}

// cipher protects one direction of a stream. Its context is nil for plain RTP.
type cipher struct {
	key     key
	context *srtp.Context
}

// rekey keeps the context, and with it the rollover count, if the key is the same.
func (c *cipher) rekey(k key) {
	if k.suite == c.key.suite && slices.Equal(k.masters, c.key.masters) {
		return
	}
	suite, first := suites[k.suite], k.masters[0]
	options := []srtp.ContextOption{srtp.SRTPReplayProtection(replayWindow), srtp.SRTCPReplayProtection(replayWindow), srtp.MasterKeyIndicator([]byte(first.index))}
	if k.clearReports {
		options = append(options, srtp.SRTCPNoEncryption())
	}
	context, err := srtp.CreateContext([]byte(first.secret[:suite.key]), []byte(first.secret[suite.key:]), suite.profile, options...)
	for _, m := range k.masters[1:] {
		if err == nil {
			err = context.AddCipherForMKI([]byte(m.index), []byte(m.secret[:suite.key]), []byte(m.secret[suite.key:]))
		}
	}
	if err != nil {
		panic(err) // parseKey has checked the lengths, and a call never goes back to plain RTP
	}
	c.key, c.context = k, context
}

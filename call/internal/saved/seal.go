package saved

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"maps"

	"github.com/callengine/callengine/call/internal/report"
)

// Key is a secret that the nodes share, and that the store does not have.
type Key string

func (k Key) cipher(sessionID string) cipher.AEAD {
	// None of these can fail with a key of 32 bytes.
	key, _ := hkdf.Key(sha256.New, []byte(k), []byte(sessionID), "callengine state", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (k Key) seal(sessionID string, whole []byte) []byte {
	return k.cipher(sessionID).Seal(nil, nil, whole, nil)
}

// unseal returns the whole state, or else the one without secrets and an error.
func (k Key) unseal(sessionID string, s State) (State, error) {
	if s.Sealed == nil {
		return s, nil
	}
	data, err := k.cipher(sessionID).Open(nil, nil, s.Sealed, nil)
	if err != nil {
		return s, errors.New("the node that had the call has another API key")
	}
	whole, err := Read(data)
	if err != nil {
		return s, err
	}
	return whole, nil
}

// dropSecrets leaves out each value that holds one, so that a node which cannot
// unseal them asks for it again, and masks them in the notes.
func (s *State) dropSecrets(r *report.Reporter) {
	holdsSecret := func(name string, value any) bool {
		return r.Sensitive[name] || r.Secrets.Within(value)
	}
	s.Memory = maps.Clone(s.Memory)
	maps.DeleteFunc(s.Memory, holdsSecret)
	s.Headers = maps.Clone(s.Headers)
	maps.DeleteFunc(s.Headers, holdsSecret)
	for i := range s.Visits {
		v := &s.Visits[i]
		maps.DeleteFunc(v.Fields, func(name string, field savedField) bool { return holdsSecret(name, field.Value) })
		v.Envelope, _ = r.Secrets.MaskWithin(v.Envelope).(map[string]any)
		for j := range v.View {
			v.View[j].Note = r.Secrets.Mask(v.View[j].Note)
		}
	}
}

package api

import (
	"strings"
	"testing"
)

func TestICEServersAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]ICEServer{
		" stun:stun.example.com ":                              {URLs: "stun:stun.example.com"},
		"STUN://[::1]:3478":                                    {URLs: "stun:[::1]:3478"},
		"turn:ada:p@ss:%2C@turn.example.com:443?transport=tcp": {"turn:turn.example.com:443?transport=tcp", "ada", "p@ss:,"},
		"turns:1700000000%3Aada:a+b/c=@turn.example.com":       {"turns:turn.example.com", "1700000000:ada", "a+b/c="},
	} {
		if got, err := ParseICEServer(text); err != nil || got != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "example.com:3478", "https://example.com", "stun:", "stun:a stun:b", "stun:example.com:99999",
		"turn:example.com", "turn:ada:sesame%@example.com", "turn:ada:sesame@example.com:port",
	} {
		if _, err := ParseICEServer(text); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

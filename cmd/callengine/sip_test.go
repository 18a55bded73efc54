package main

import (
	"slices"
	"testing"

	"github.com/alecthomas/kong"
)

func TestAllowedNetworksInEverySpelling(t *testing.T) {
	const a, b = "192.0.2.0/24", "2001:db8::/32"
	for name, c := range map[string]struct {
		args     []string
		variable string
	}{
		"repeated":            {args: []string{"--sip-allow", a, "--sip-allow=" + b}},
		"commas":              {args: []string{"--sip-allow", a + ", " + b + ","}},
		"separate arguments":  {args: []string{"--sip-allow", a, b}},
		"before another flag": {args: []string{"--sip-allow", a, b, "--sip-user", "alice"}},
		"in the environment":  {variable: a + " " + b + "\n"},
		"over it":             {args: []string{"--sip-allow", a, b}, variable: "10.0.0.0/8"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CALLENGINE_SIP_ALLOW", c.variable)
			var flags cli
			_, err := kong.Must(&flags, kong.DefaultEnvars("CALLENGINE"), serveDefaults()).Parse(append([]string{"serve"}, c.args...))
			if got := flags.Serve.SIP.config().Allow; err != nil || !slices.Equal(got, []string{a, b}) {
				t.Errorf("got %q; error: %v", got, err)
			}
		})
	}
}

func TestTrunksKeepTheirOrder(t *testing.T) {
	const a, b = "sip:me:one,two@a.example.com", "sips:b.example.com"
	for variable, args := range map[string][]string{"": {"--sip-trunk", a, "--sip-trunk", b}, a + " " + b + "\n": nil} {
		t.Setenv("CALLENGINE_SIP_TRUNK", variable)
		var flags cli
		_, err := kong.Must(&flags, kong.DefaultEnvars("CALLENGINE"), serveDefaults()).Parse(append([]string{"serve"}, args...))
		if got := flags.Serve.SIP.config(); err != nil || got.Trunk != a || !slices.Equal(got.MoreTrunks, []string{b}) {
			t.Errorf("got %q and %q; error: %v", got.Trunk, got.MoreTrunks, err)
		}
	}
}

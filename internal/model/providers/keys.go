package providers

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

// credentials finds what a model or a stage at an address is let in with. A
// key's file is only tried here: the model reads it for each connection.
func (p *Pool) credentials(address, keyEnv string, extra agents.Access) (key string, filled *llm.Access, problems []error) {
	header, err := extra.Headers.Fill(p.getenv)
	if err != nil {
		problems = append(problems, fmt.Errorf("cannot connect: %w", err))
	}
	switch key = p.env(keyEnv); {
	case extra.APIKeyFile != "":
		if _, err := access.ReadKey(extra.APIKeyFile); err != nil {
			problems = append(problems, fmt.Errorf("has no key: %w", err))
		}
	case key == "" && keyEnv != "" && !isLocal(address) && (address == "" || len(header) == 0): // a gateway may take its key in a header
		problems = append(problems, fmt.Errorf("needs an API key: set the environment variable %s", keyEnv))
	}
	return key, &llm.Access{APIKeyFile: extra.APIKeyFile, Bearer: extra.Bearer, Header: header, Options: extra.Options()}, problems
}

func (p *Pool) env(name string) string { return strings.TrimSpace(p.getenv(name)) }

// isLocal reports whether an address is one whose server may well want no key.
func isLocal(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "ws" || strings.EqualFold(u.Hostname(), "localhost") || ip.IsLoopback() || ip.IsPrivate()
}

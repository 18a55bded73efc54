package agents

import (
	"maps"
	"net/url"
	"slices"
)

// readRemote reads `a2a`. It never quotes the URL, which may hold a key.
func readRemote(agent *section) *Remote {
	s := agent.get("a2a").section("a remote agent")
	if !s.given() {
		return nil
	}
	defer s.close()
	address, token := s.require("url", "where its agent card is served"), s.get("token_env")
	remote := &Remote{URL: readUntemplated(address, ""), TokenEnv: token.word("")}
	switch u, err := url.Parse(remote.URL); {
	case remote.URL == "":
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		address.fail(codeValue, "a remote agent's `url` must start with https:// or http:// and a host")
	case u.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(u.Query())), isSecretKey):
		address.fail(codeSecret, "this URL holds a key or password; put the token in an environment variable, and name that in `token_env`")
	}
	if name := remote.TokenEnv; name != "" && (!variableName.MatchString(name) || keyLike.MatchString(name)) {
		token.fail(codeSecret, "`token_env` takes the bare name of an environment variable, such as CLAIMS_TOKEN; a token is never written in the team file")
	}
	agent.refuse("tools", "cannot be called by a remote agent; give them to another agent, or remove `a2a`")
	agent.refuse("mcp", "gives tools, which a remote agent cannot call; give them to another agent, or remove `a2a`")
	return remote
}

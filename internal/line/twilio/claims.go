package twilio

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/line/carrier"
)

// maxParameter is Twilio's limit on a stream parameter's name and value together.
const maxParameter = 500

// isOurs reports whether a stream's parameter is the engine's note to itself.
func isOurs(name string) bool { return name == "seal" || name == "rejoin" }

// passOn has a stream bring back its webhook's parameters, since it may reach another node.
func passOn(form url.Values) (parameters []parameter) {
	for _, given := range slices.Sorted(maps.Keys(form)) {
		name, value := strings.ToLower(given), form.Get(given)
		sealed := isOurs(name) || name == "from" || name == "to"
		if !sealed && name != "" && value != "" && len(name)+len(value) < maxParameter && len(parameters) < carrier.MaxHeaders {
			parameters = append(parameters, parameter{name, value})
		}
	}
	return parameters
}

func claimsIn(parameters map[string]string) carrier.Claims {
	claims := carrier.Claims{}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if !isOurs(name) {
			claims.Add(name, parameters[name])
		}
	}
	return claims
}

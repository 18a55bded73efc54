package twilio

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sealLifetime is how long a stream may take to follow its webhook, with room for
// nodes whose clocks differ.
const sealLifetime = 2 * time.Minute

// parsePublicURL takes the server's address, or the webhook's as it is typed into
// Twilio's console.
func parsePublicURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("--public-url must be a URL such as https://calls.example.com, with no password, query or fragment")
	}
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), voicePath)
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: path}, nil
}

// signer checks what Twilio has signed, and seals what Twilio is to bring back.
type signer struct {
	token  []byte
	public *url.URL // nil to go by each request's host
}

// address is where Twilio reaches one of the routes.
func (s signer) address(r *http.Request, scheme, path string) url.URL {
	if s.public == nil {
		return url.URL{Scheme: scheme, Host: r.Host, Path: path}
	}
	return url.URL{Scheme: scheme, Host: s.public.Host, Path: s.public.Path + path}
}

// signed tries each way in which Twilio may have spelt the request's URL: a proxy
// hides the scheme, and Twilio is not consistent about ports or a last slash.
func (s signer) signed(r *http.Request, form url.Values, secure, plain string) bool {
	given := []byte(r.Header.Get("X-Twilio-Signature"))
	var fields strings.Builder
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range slices.Compact(slices.Sorted(slices.Values(form[name]))) {
			fields.WriteString(name + value)
		}
	}
	for scheme, usualPort := range map[string]string{secure: "443", plain: "80"} {
		u := s.address(r, scheme, r.URL.Path)
		u.RawQuery = r.URL.RawQuery
		bare, port, path := strings.TrimSuffix(u.Host, ":"+u.Port()), cmp.Or(u.Port(), usualPort), u.Path
		for _, u.Host = range []string{bare, bare + ":" + port} {
			for _, u.Path = range []string{path, path + "/"} {
				mac := hmac.New(sha1.New, s.token)
				mac.Write([]byte(u.String() + fields.String()))
				if hmac.Equal(given, base64.StdEncoding.AppendEncode(nil, mac.Sum(nil))) {
					return true
				}
			}
		}
	}
	return false
}

// parties are a call's numbers. A stream's own signature covers only its URL, and
// the stream may reach another node than the webhook did. So the numbers travel in
// the stream's parameters, under a seal that ties them to one call for a short time.
type parties struct {
	from, to  string
	rejoining bool // the call has started before, and has its numbers
}

func (s signer) seal(callSID string, p parties, expires string) string {
	mac := hmac.New(sha256.New, s.token)
	mac.Write(fmt.Appendf(nil, "callengine stream %q %q %q %t %q", callSID, p.from, p.to, p.rejoining, expires))
	return expires + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s signer) parameters(callSID string, p parties, now time.Time) []parameter {
	expires := strconv.FormatInt(now.Add(sealLifetime).Unix(), 10)
	if p.rejoining {
		return []parameter{{"rejoin", "true"}, {"seal", s.seal(callSID, p, expires)}}
	}
	return []parameter{{"from", p.from}, {"to", p.to}, {"seal", s.seal(callSID, p, expires)}}
}

// unseal gives no numbers for a stream that other TwiML than ours has started.
func (s signer) unseal(callSID string, parameters map[string]string, now time.Time) (parties, error) {
	seal, sealed := parameters["seal"]
	if !sealed {
		return parties{}, nil
	}
	p := parties{parameters["from"], parameters["to"], parameters["rejoin"] == "true"}
	expires, _, _ := strings.Cut(seal, ".")
	if !hmac.Equal([]byte(seal), []byte(s.seal(callSID, p, expires))) {
		return parties{}, errors.New("its parameters are not those that the webhook gave for this call")
	}
	if until, _ := strconv.ParseInt(expires, 10, 64); now.Unix() > until {
		return parties{}, errors.New("it came too long after its webhook, or the nodes' clocks differ")
	}
	return p, nil
}

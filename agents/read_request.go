package agents

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/template"
)

func (l *loader) readRequest(value setting, where site) (_ *template.Request, optional bool) {
	where.inRequest = true
	s := value.section("an `http` operation")
	defer s.close()
	method := "get"
	if s.get("body").given() {
		method = "post"
	}
	if !where.afterCall {
		s.refuse("secret_env", "signs requests only in `on_end`; send a key in `headers` here")
	}
	return &template.Request{
		SecretEnv: readSecretVariable(s.get("secret_env")),
		Method:    strings.ToUpper(s.get("method").keyword(method, "get", "post", "put", "patch", "delete", "head", "options")),
		URL:       l.readURL(s.require("url", "where the request goes"), where),
		Headers:   l.readHeaders(s.get("headers"), where),
		Body:      l.readValue(s.get("body"), where),
		Timeout:   s.get("timeout").duration(10*time.Second, time.Millisecond, 10*time.Minute),
	}, s.get("optional").boolean(false)
}

func (l *loader) readURL(s setting, where site) template.URL {
	if !s.isText() {
		return template.URL{}
	}
	address, err := template.ParseURL(s.Text)
	if err == nil {
		before := len(l.errors.problems)
		if l.checkRefs(s, codeTemplate, address.Refs(), where); len(l.errors.problems) == before {
			err = address.Check(l.team.Vars)
		}
	}
	if err != nil {
		s.fail(codeTemplate, "%v", err)
	}
	return address
}

var headerNameSyntax = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

func headerName(key setting) string { return http.CanonicalHeaderKey(strings.TrimSpace(key.Text)) }

func (l *loader) readHeaders(value setting, where site) map[string]template.Text {
	headers := map[string]template.Text{}
	for _, e := range value.entries() {
		name := headerName(e.key)
		if !headerNameSyntax.MatchString(name) { // not quoted: `Authorization:Bearer key` lands here
			e.key.fail(codeValue, "this is not a header's name; write `Name: value`, with a space after the colon")
		} else if _, taken := headers[name]; taken {
			e.key.fail(codeDuplicate, "the header %s is set twice, and letter case does not tell them apart; remove one", quote(name))
		}
		if !e.value.isText() {
			continue
		}
		headers[name] = l.parseText(e.value, where)
		for _, ref := range headers[name].Refs() {
			if name == "Host" && ref.Root != template.RootVars && ref.Root != template.RootEnv {
				e.value.fail(codeTemplate, "{{%s}} could choose the request's host, which only vars and env may; send it in another header", ref)
			}
		}
	}
	return headers
}

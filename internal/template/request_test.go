package template

import (
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func withArg(value any) *Scope {
	return &Scope{
		Args:      map[string]any{"x": value},
		Vars:      map[string]any{"base": "https://crm.test/v1", "scheme": "https:/"},
		Collected: map[string]any{"card": "4111"},
	}
}

func TestURL(t *testing.T) {
	t.Setenv("CALLENGINE_TEST_HOST", "crm.test:8443\n")
	for _, c := range []struct{ source, arg, want string }{
		{"https://h/a/{{args.x}}/b", "../c?d#e", "https://h/a/..%2Fc%3Fd%23e/b"},
		{"https://h/é a/{{args.x}}", "b/c", "https://h/%C3%A9%20a/b%2Fc"},
		{"https://h?q={{args.x}}&r=a b", "+1 &r=2", "https://h?q=%2B1+%26r%3D2&r=a%20b"},
		{"https://h/?q={{args.x}}", "..", "https://h/?q=.."},
		{"{{vars.base}}/{{args.x}}", "%2e%2e", "https://crm.test/v1/%252e%252e"},
		{"https://{{env.CALLENGINE_TEST_HOST}}/{{collected.card}}", "", "https://crm.test:8443/4111"},
		{"https://h/a/{{args.x}}", "..", "cannot be"},
		{"https://h/a/{{args.x}}?q", ".", "cannot be"},
		{"https://h/a/.{{args.x}}/b", ".", "cannot be"},
		{"{{vars.scheme}}/{{args.x}}", "other.test", "must start with"},
		{"https://h/{{env.CALLENGINE_TEST_UNSET}}", "", "CALLENGINE_TEST_UNSET is not set"},
	} {
		request, err := (&Request{Method: "GET", URL: must(ParseURL(c.source))}).Build(withArg(c.arg))
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && request.URL.String() != c.want {
			t.Errorf("%s with %q: got %v, %v; want %s", c.source, c.arg, request, err, c.want)
		}
	}
	for _, source := range []string{
		"", "{{args.x}}", "https://{{args.x}}", "https://h{{args.x}}/", "https://h:{{args.x}}/",
		"{{vars.base}}{{args.x}}", "{{vars.s}}://{{args.x}}/", "ftp://h/",
	} {
		if _, err := ParseURL(source); err == nil {
			t.Errorf("%q: no error", source)
		}
	}
}

func TestBody(t *testing.T) {
	text := func(source string) Value { return FromText(must(ParseText(source))) }
	object := Object(map[string]Value{"a": text("{{args.x}}"), "b": List([]Value{Constant(1), Constant(2)})})
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		body                 Value
		declared, sent, want string
	}{
		{object, "", "application/json", `{"a":"\"<&\n","b":[1,2]}`},
		{text("{{args}}"), "", "application/json", `{"x":"\"<&\n"}`},
		{text(`{"a": "\"{{args.x}}", "b": {{args.x}}, "c": {{args.no}}}`), "", "application/json", `{"a": "\"\"<&\n", "b": "\"<&\n", "c": null}`},
		{text("Said {{args.x}}"), "", "text/plain; charset=utf-8", "Said \"<&\n"},
		{object, form, form, "a=%22%3C%26%0A&b=1&b=2"},
		{text("a={{args.x}}"), form, form, "a=%22%3C%26%0A"},
		{text("<a>{{args.x}}</a>"), "text/xml", "text/xml", "<a>&#34;&lt;&amp;\n</a>"},
	} {
		r := Request{Method: "POST", URL: must(ParseURL("http://h")), Body: c.body, Headers: map[string]Text{"content-type": Literal(c.declared)}}
		request := must(r.Build(withArg("\"<&\n")))
		if got, sent := string(must(io.ReadAll(request.Body))), request.Header.Get("Content-Type"); got != c.want || sent != c.sent {
			t.Errorf("%s: got %s as %s, want %s as %s", c.body.Source(), got, sent, c.want, c.sent)
		}
	}
}

// Whatever a value is, it stays where its template put it.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{"", "a/b?c#d", "..", "x\r\nX-Other: 1", `", "b": "`, "%zz", "@other.test", "\\"} {
		f.Add(seed)
	}
	r := Request{
		Method:  "POST",
		URL:     must(ParseURL("{{vars.base}}/{{args.x}}/end?q={{args.x}}")),
		Headers: map[string]Text{"X-Note": must(ParseText("{{args.x}}"))},
		Body:    FromText(must(ParseText(`{"a": "{{args.x}}", "b": {{args.x}}}`))),
	}
	f.Fuzz(func(t *testing.T, value string) {
		request, err := r.Build(withArg(value))
		if (err != nil) != (value == "." || value == "..") {
			t.Fatalf("%q: %v", value, err)
		}
		if err != nil {
			return
		}
		segments := strings.Split(request.URL.EscapedPath(), "/")
		if request.URL.Host != "crm.test" || len(segments) != 4 || must(url.PathUnescape(segments[2])) != value || request.URL.Query().Get("q") != value {
			t.Errorf("%q gave the URL %s", value, request.URL)
		}
		if note := request.Header.Get("X-Note"); strings.ContainsAny(note, "\r\n\x00") {
			t.Errorf("%q gave the header %q", value, note)
		}
		var body map[string]string
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil || utf8.ValidString(value) && (body["a"] != value || body["b"] != value) {
			t.Errorf("%q gave the body %v, %v", value, body, err)
		}
	})
}

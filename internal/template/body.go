package template

import (
	"errors"
	"html"
	"net/url"
	"strings"
)

// written returns a body that its author spelled out as text.
func written(body Value) (Text, bool) {
	text, ok := body.node.(Text)
	return text, ok && !text.whole()
}

func defaultContentType(body Value) string {
	if text, ok := written(body); ok {
		start := strings.TrimSpace(text.source)
		if strings.HasPrefix(start, "{{") || !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
			return "text/plain; charset=utf-8"
		}
	}
	return "application/json"
}

func encodeBody(body Value, contentType string, s *Scope) (string, error) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	escape, encode := escaper(asText), func(value any) (string, error) { return Format(value), nil }
	switch {
	case strings.HasSuffix(mediaType, "json"):
		escape, encode = new(jsonText).escape, encodeJSON
	case mediaType == "application/x-www-form-urlencoded":
		escape, encode = func(_ string, value any) string { return url.QueryEscape(Format(value)) }, encodeForm
	case strings.HasSuffix(mediaType, "xml"):
		escape = func(_ string, value any) string { return html.EscapeString(Format(value)) }
	}
	if text, ok := written(body); ok {
		return text.fill(s.readWithSecrets, escape)
	}
	value, err := body.eval(s, s.readWithSecrets)
	if err != nil {
		return "", err
	}
	return encode(value)
}

func encodeJSON(value any) (string, error) {
	data, err := marshal(value)
	if err != nil {
		return "", errors.New("the request's body is not a JSON value")
	}
	return string(data), nil
}

// jsonText follows the quotes of one body as it is filled.
type jsonText struct {
	scanned int
	quoted  bool
}

// escape writes a value as characters between the author's quotes, and as a
// JSON value of its own elsewhere.
func (j *jsonText) escape(before string, value any) string {
	for ; j.scanned < len(before); j.scanned++ {
		switch before[j.scanned] {
		case '\\':
			j.scanned++
		case '"':
			j.quoted = !j.quoted
		}
	}
	if j.quoted {
		data, _ := marshal(Format(value)) // a string always encodes
		return string(data[1 : len(data)-1])
	}
	data, err := marshal(value)
	if err != nil {
		return "null"
	}
	return string(data)
}

func encodeForm(value any) (string, error) {
	members, ok := value.(map[string]any)
	if !ok {
		return "", errors.New("the body of a form must be an object")
	}
	form := url.Values{}
	for name, member := range members {
		items, ok := member.([]any)
		if !ok {
			items = []any{member}
		}
		for _, item := range items {
			form.Add(name, Format(item))
		}
	}
	return form.Encode(), nil
}

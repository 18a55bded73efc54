package sip

import (
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/emiago/sipgo/sip"
)

const (
	allowedMethods = "INVITE, ACK, BYE, CANCEL, OPTIONS, INFO, UPDATE, NOTIFY, PRACK"
	// retryAfter is in seconds. It is short, as a proxy may send no calls for so long.
	retryAfter = "5"
	sdpType    = "application/sdp"
)

var extensions = []string{"timer", reliable}

// refusal is an error that a SIP status stands for.
type refusal struct {
	code   int
	reason string
	cause  string // for the log and a Warning header; never the far end's text
}

func (r *refusal) Error() string { return r.cause }

func badRequest(cause string) *refusal    { return &refusal{400, "Bad Request", cause} }
func notAcceptable(cause string) *refusal { return &refusal{488, "Not Acceptable Here", cause} }
func unavailable(cause string) *refusal   { return &refusal{503, "Service Unavailable", cause} }

// incoming is a request that awaits its response.
type incoming struct {
	*sip.Request
	tx *sip.ServerTx
}

func (in incoming) response(code int, reason string, headers ...sip.Header) *sip.Response {
	response := sip.NewResponseFromRequest(in.Request, code, reason, nil)
	// Behind NAT only the source port leads back, whether or not rport was asked for.
	if ipOf(in.Via().Host) != sourceOf(in).Addr() {
		response.SetDestination(in.Source())
	}
	if code == 503 {
		response.AppendHeader(sip.NewHeader("Retry-After", retryAfter))
	}
	for _, header := range headers {
		response.AppendHeader(header)
	}
	return response
}

func (in incoming) respond(code int, reason string, headers ...sip.Header) {
	_ = in.tx.Respond(in.response(code, reason, headers...)) // the far end repeats a request, or gives up
}

func (in incoming) refuse(r *refusal, headers ...sip.Header) {
	in.respond(r.code, r.reason, append(headers, sip.NewHeader("Warning", `399 callengine "`+r.cause+`"`))...)
}

func capabilities() []sip.Header {
	return []sip.Header{sip.NewHeader("Allow", allowedMethods), sip.NewHeader("Supported", strings.Join(extensions, ", "))}
}

// values lists what the headers with any of the names hold, split at commas.
func values(message sip.Message, names ...string) (list []string) {
	for _, name := range names {
		for _, header := range message.GetHeaders(name) {
			for value := range strings.SplitSeq(header.Value(), ",") {
				if value = strings.ToLower(strings.TrimSpace(value)); value != "" {
					list = append(list, value)
				}
			}
		}
	}
	return list
}

// first is the first of values, or empty.
func first(message sip.Message, names ...string) string {
	return append(values(message, names...), "")[0]
}

func supportsTimer(message sip.Message) bool {
	return slices.Contains(values(message, "Supported", "k", "Require"), "timer")
}

func contentType(message sip.Message) (kind string, params map[string]string) {
	if headers := message.GetHeaders("Content-Type"); len(headers) > 0 {
		kind, params, _ = mime.ParseMediaType(headers[0].Value())
	}
	return kind, params
}

// sdpOf is a message's session description, or empty. Carriers send it as one
// part among others.
func sdpOf(message sip.Message) (string, *refusal) {
	body := string(message.Body())
	kind, params := contentType(message)
	if strings.TrimSpace(body) == "" {
		return "", nil
	} else if kind == sdpType {
		return body, nil
	}
	parts := multipart.NewReader(strings.NewReader(body), params["boundary"])
	for {
		part, err := parts.NextPart()
		if err != nil {
			return "", &refusal{415, "Unsupported Media Type", "the body has no SDP"}
		}
		if kind, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type")); kind == sdpType {
			if text, err := io.ReadAll(part); err == nil {
				return string(text), nil
			}
		}
	}
}

func setBody(message sip.Message, kind, body string) {
	if body != "" {
		message.AppendHeader(sip.NewHeader("Content-Type", kind))
		message.SetBody([]byte(body))
	}
}

func tagOf(params sip.HeaderParams) string { return params.GetOr("tag", "") }

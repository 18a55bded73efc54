// Package webhook sends the HTTP requests of a team's operations and webhooks.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

const (
	maxBody      = 256 << 10 // bytes, after decompression
	maxRedirects = 5
)

// Response is a reply, whatever its status.
type Response struct {
	Status int
	Body   any // a JSON value with json.Number, or else the text
}

// Error is a failure in words that a model or a log may be given. It drops its
// cause, which may quote the URL and a key in it.
type Error string

func (e Error) Error() string { return string(e) }

const (
	errOtherHost = Error("the service redirected to another host, which is not followed")
	errBodyLost  = Error("the service redirected in a way that drops the signed body: write the URL that it redirects to")
	errRedirects = Error("the service redirected too many times")
	errTooLarge  = Error("the service's reply is larger than 256 KiB")
)

// Do sends a request and reads its reply within timeout, if that is positive.
// A nil client stands for the default one. Once ctx is done, the error wraps
// ctx.Err().
func Do(ctx context.Context, client *http.Client, request *http.Request, timeout time.Duration) (Response, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	response, err := exchange(client, request.WithContext(limited))
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return Response{}, fmt.Errorf("the request was given up: %w", ctx.Err())
	case limited.Err() != nil:
		return Response{}, Error(fmt.Sprintf("the service did not answer within %s", timeout))
	}
	return Response{}, describe(err)
}

func exchange(client *http.Client, request *http.Request) (Response, error) {
	var confined http.Client
	if client != nil {
		confined = *client
	}
	confined.CheckRedirect = StayOnHost
	reply, err := confined.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxBody+1))
	if err != nil {
		return Response{}, err
	}
	if len(data) > maxBody {
		return Response{}, errTooLarge
	}
	return Response{Status: reply.StatusCode, Body: Decode(data)}, nil
}

// StayOnHost counts another port as another host, and allows no step down to
// plain HTTP: the request's headers go along.
func StayOnHost(next *http.Request, earlier []*http.Request) error {
	last := earlier[len(earlier)-1].URL
	switch {
	case !strings.EqualFold(next.URL.Host, last.Host), last.Scheme == "https" && next.URL.Scheme != "https":
		return errOtherHost
	case isSigned(next) && next.Method != earlier[0].Method && next.Response.StatusCode != http.StatusSeeOther:
		return errBodyLost
	case len(earlier) > maxRedirects:
		return errRedirects
	}
	return nil
}

// Decode goes by the content, since services often mislabel JSON.
func Decode(data []byte) any {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if json.Valid(data) && decoder.Decode(&value) == nil {
		return value
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}

func describe(err error) Error {
	if own, ok := errors.AsType[Error](err); ok {
		return own
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the service's host name could not be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the service's TLS certificate is not trusted"
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the service refused the connection"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "the service speaks http, but the URL says https"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "the service closed the connection before its reply was complete"
	}
	return "the service could not be reached, or its reply was not HTTP"
}

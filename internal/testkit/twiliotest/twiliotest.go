// Package twiliotest plays Twilio's part in a call, as its documentation describes it.
package twiliotest

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// ErrBusy is a webhook that gave the busy signal.
var ErrBusy = errors.New("the call was rejected as busy")

// ErrHungUp is a webhook that ended the call.
var ErrHungUp = errors.New("the webhook hung up")

// Status is a refusal.
type Status int

func (s Status) Error() string { return fmt.Sprint("refused with status ", int(s)) }

// Sign makes an X-Twilio-Signature.
func Sign(token, address string, form url.Values) string {
	mac := hmac.New(sha1.New, []byte(token))
	mac.Write([]byte(address))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		mac.Write([]byte(name + form.Get(name)))
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Account places calls to a server, as if through a tunnel from calls.example.com.
type Account struct {
	Server string // http://127.0.0.1:PORT
	Token  string
	// Client makes the connections. The default leaves none open.
	Client *http.Client
	// Hear, if set, is called with each frame as it is played.
	Hear func(frame []byte)
	// Lag is how many frames pass between sound arriving and being played.
	Lag int
}

const host = "calls.example.com"

func (a Account) client() *http.Client {
	return cmp.Or(a.Client, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
}

// Stream is what a webhook asked for.
type Stream struct {
	CallSID    string
	URL        string
	Parameters map[string]string
	Next       string // the URL of the Redirect that follows the stream
}

// Dial rings the webhook and opens the stream.
func (a Account) Dial(ctx context.Context, from, to string) (*Phone, error) {
	stream, err := a.Ring(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return a.Open(ctx, stream)
}

// Ring posts to the webhook.
func (a Account) Ring(ctx context.Context, from, to string) (Stream, error) {
	form := url.Values{"CallSid": {"CA" + rand.Text()}, "From": {from}, "To": {to}, "CallStatus": {"ringing"}}
	return a.post(ctx, "https://"+host+"/twilio/voice", form)
}

// Continue follows the TwiML after a stream that has ended, up to the next stream.
func (a Account) Continue(ctx context.Context, ended Stream) (Stream, error) {
	for stream := ended; stream.Next != ""; {
		var err error
		if stream, err = a.post(ctx, stream.Next, url.Values{"CallSid": {ended.CallSID}, "CallStatus": {"in-progress"}}); err != nil || stream.URL != "" {
			return stream, err
		}
		time.Sleep(time.Second)
	}
	return Stream{}, ErrHungUp
}

func (a Account) post(ctx context.Context, address string, form url.Values) (Stream, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.Server+strings.TrimPrefix(address, "https://"+host), strings.NewReader(form.Encode()))
	if err != nil {
		return Stream{}, err
	}
	request.Host = host
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Twilio-Signature", Sign(a.Token, address, form))
	response, err := a.client().Do(request)
	if err != nil {
		return Stream{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return Stream{}, Status(response.StatusCode)
	}
	return readTwiML(response.Body, form.Get("CallSid"))
}

func readTwiML(body io.Reader, callSID string) (Stream, error) {
	var twiML struct {
		XMLName       xml.Name `xml:"Response"`
		Hangup, Pause *struct{}
		Redirect      string
		Reject        struct {
			Reason string `xml:"reason,attr"`
		}
		Stream struct {
			URL       string `xml:"url,attr"`
			Parameter []struct {
				Name  string `xml:"name,attr"`
				Value string `xml:"value,attr"`
			}
		} `xml:"Connect>Stream"`
	}
	if err := xml.NewDecoder(body).Decode(&twiML); err != nil {
		return Stream{}, err
	}
	if twiML.Reject.Reason == "busy" {
		return Stream{}, ErrBusy
	}
	if twiML.Hangup != nil {
		return Stream{}, ErrHungUp
	}
	stream := Stream{callSID, twiML.Stream.URL, map[string]string{}, twiML.Redirect}
	if twiML.Pause != nil {
		return stream, nil
	}
	if !strings.HasPrefix(stream.URL, "wss://") || strings.Contains(stream.URL, "?") {
		return Stream{}, fmt.Errorf("the stream's URL %q is not wss with no query", stream.URL)
	}
	for _, p := range twiML.Stream.Parameter {
		stream.Parameters[p.Name] = p.Value
	}
	return stream, nil
}

// Socket opens a stream's socket, and sends nothing on it.
func (a Account) Socket(ctx context.Context, stream Stream) (*websocket.Conn, error) {
	socket, response, err := websocket.Dial(ctx, a.Server+"/twilio/stream", &websocket.DialOptions{
		Host:       host,
		HTTPHeader: http.Header{"X-Twilio-Signature": {Sign(a.Token, stream.URL, nil)}},
		HTTPClient: a.client(),
	})
	if err != nil && response != nil {
		return nil, Status(response.StatusCode)
	}
	return socket, err
}

// Open starts a stream. The phone must be closed.
func (a Account) Open(ctx context.Context, stream Stream) (*Phone, error) {
	socket, err := a.Socket(ctx, stream)
	if err != nil {
		return nil, err
	}
	return newPhone(a, socket, stream), nil
}

package twilio

import (
	"encoding/xml"
	"net/http"
	"time"
)

// twiML is a webhook's answer. Twilio runs the verbs that are set, in this order.
type twiML struct {
	XMLName  xml.Name    `xml:"Response"`
	Reject   *rejectVerb `xml:"Reject"`
	Connect  *connectVerb
	Pause    *struct{} // one second
	Redirect string    `xml:",omitempty"`
	Hangup   *struct{}
}

type rejectVerb struct {
	Reason string `xml:"reason,attr"`
}

type connectVerb struct{ Stream streamVerb }

type streamVerb struct {
	URL        string      `xml:"url,attr"`
	Parameters []parameter `xml:"Parameter"`
}

type parameter struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// connect opens a stream, and has Twilio ask what to do once that has ended.
func (h *Handler) connect(r *http.Request, p parties) twiML {
	address := h.signer.address(r, "wss", streamPath)
	stream := streamVerb{address.String(), h.signer.parameters(r.PostForm.Get("CallSid"), p, time.Now())}
	if !p.rejoining {
		stream.Parameters = append(stream.Parameters, passOn(r.Form)...)
	}
	return twiML{Connect: &connectVerb{stream}, Redirect: h.redirect(r)}
}

func (h *Handler) redirect(r *http.Request) string {
	address := h.signer.address(r, "https", rejoinPath)
	return address.String()
}

func writeTwiML(w http.ResponseWriter, answer twiML) {
	document, _ := xml.Marshal(answer) // strings cannot fail
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	_, _ = w.Write(append([]byte(xml.Header), document...))
}

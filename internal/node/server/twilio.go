package server

import (
	"net/http"
	"strings"

	"github.com/callengine/callengine/internal/line/twilio"
	"github.com/callengine/callengine/internal/node/takeover"
)

// withTwilio puts Twilio's routes beside the API's, and outside its guard: Twilio
// has no API key, and comes under a public host name.
func (s *Server) withTwilio(config Config, heir takeover.Heir, others http.Handler) (http.Handler, error) {
	var routes http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this server was started without --twilio-auth-token", http.StatusNotFound)
	})
	if config.TwilioAuthToken != "" {
		handler, err := twilio.New(twilio.Config{
			Engine: s.Engine(), Calls: twilioCalls{heir, config.MaxDuration},
			AuthToken: config.TwilioAuthToken, PublicURL: config.PublicURL, Log: config.Log,
		})
		if err != nil {
			return nil, err
		}
		s.onClose(handler.Close)
		routes = handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/twilio/") {
			routes.ServeHTTP(w, r)
		} else {
			others.ServeHTTP(w, r)
		}
	}), nil
}

package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/pion/stun/v4"
)

const iceServersPath = "/v1/ice-servers"

// ICEServer is a STUN or TURN server, as RTCPeerConnection takes it.
type ICEServer struct {
	URLs       string `json:"urls"`
	Username   string `json:"username,omitempty"`
	Credential string `json:"credential,omitempty"`
}

// ICEServers is what a browser needs before it makes an offer.
type ICEServers struct {
	Servers []ICEServer `json:"ice_servers" nullable:"false"`
}

// ParseICEServer reads stun:HOST[:PORT] or turn:USER:PASSWORD@HOST[:PORT][?transport=tcp].
// Its errors quote nothing, since the text may hold a password.
func ParseICEServer(text string) (server ICEServer, err error) {
	scheme, address, _ := strings.Cut(strings.TrimSpace(text), ":")
	scheme, address = strings.ToLower(scheme), strings.TrimPrefix(address, "//")
	if at := strings.LastIndex(address, "@"); at >= 0 {
		user, password, _ := strings.Cut(address[:at], ":")
		var errUser, errPassword error
		server.Username, errUser = url.PathUnescape(user)
		server.Credential, errPassword = url.PathUnescape(password)
		if address = address[at+1:]; errUser != nil || errPassword != nil {
			return ICEServer{}, errors.New("write a % in the user or password as %25")
		}
	}
	server.URLs = scheme + ":" + address
	if uri, err := stun.ParseURI(server.URLs); err != nil || uri.Port < 1 || uri.Port > 65535 || strings.ContainsAny(address, " /") {
		return ICEServer{}, errors.New("write it as stun:HOST:PORT or turn:USER:PASSWORD@HOST:PORT, with commas between servers")
	}
	if strings.HasPrefix(scheme, "turn") && (server.Username == "" || server.Credential == "") {
		return ICEServer{}, errors.New("browsers refuse a TURN server without a login: write it as turn:USER:PASSWORD@HOST:PORT")
	}
	return server, nil
}

func (a *API) addICEServers() {
	register(a, huma.Operation{
		OperationID: "list-ice-servers", Method: http.MethodGet, Path: iceServersPath,
		Summary: "The STUN and TURN servers for a browser's offer",
	}, func(context.Context, *struct{}) (*struct{ Body ICEServers }, error) {
		return &struct{ Body ICEServers }{ICEServers{append([]ICEServer{}, a.config.ICEServers...)}}, nil
	})
}

package api

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/callengine/callengine/internal/node/store"
)

const downloadTimeout = time.Hour // hours of sound over a slow link

func (a *API) addRecordings() {
	wav := map[string]*huma.MediaType{"audio/wav": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
	register(a, huma.Operation{
		OperationID: "get-recording", Method: http.MethodGet, Path: "/v1/calls/{session_id}/recording",
		Summary:     "Download a call's recording",
		Description: "A stereo WAV file with the caller on the left; of a live call, what there is so far. It takes a Range header.",
		Responses: map[string]*huma.Response{
			"200": {Description: "The recording", Content: wav},
			"206": {Description: "The range asked for", Content: wav},
		},
	}, a.getRecording)
}

func (a *API) getRecording(ctx context.Context, in *CallPath) (*huma.StreamResponse, error) {
	if _, err := a.config.Store.Summary(ctx, in.SessionID); err != nil {
		return nil, store.Outage(err)
	}
	if a.config.Recordings == nil {
		return nil, huma.Error404NotFound("this node keeps no recordings; start it with --record DIR")
	}
	sound, err := a.config.Recordings.Read(ctx, in.SessionID)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, huma.Error404NotFound("this node has no recording of the call: it was not recorded, or its node has another --record folder")
	} else if err != nil {
		return nil, err
	}
	a.logUse(ctx, in.SessionID, "recording read")
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		defer func() { _ = sound.Close() }()
		r, w := humago.Unwrap(stream)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(downloadTimeout))
		w.Header().Set("Content-Type", "audio/wav")
		http.ServeContent(&problemWriter{ResponseWriter: w}, r, "", sound.Modified, sound)
	}}, nil
}

// problemWriter turns the plain refusals of [http.ServeContent] into problem documents.
type problemWriter struct {
	http.ResponseWriter
	refused bool
}

func (w *problemWriter) WriteHeader(status int) {
	if w.refused = status >= http.StatusBadRequest; w.refused {
		writeProblem(w.ResponseWriter, huma.NewError(status, "the request's range or condition does not fit the recording"))
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *problemWriter) Write(data []byte) (int, error) {
	if w.refused {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

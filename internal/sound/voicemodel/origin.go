package voicemodel

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/sound/silero"
)

// Release 6.3. The Dockerfile names the same.
const (
	makersURL    = "https://raw.githubusercontent.com/snakers4/silero-vad/57053ec6ef95ab4704d380e3ff5b98c2f093586c/src/silero_vad/data/silero_vad.onnx"
	makersSHA256 = "f6f4407b41e05e277e7f5cfd9b9ae957b1dfe763c6076a934734c0b448e09b31"
)

const downloadTimeout = 5 * time.Minute

// origin is where the model comes from, and where it is kept.
type origin struct {
	url, sha256 string
	folder      string // empty if the user has no cache folder
}

// makers is nil in a test binary, so that no test reaches out, not even an embedder's.
func makers() *origin {
	if testing.Testing() {
		return nil
	}
	o := &origin{url: makersURL, sha256: makersSHA256}
	if cache, err := os.UserCacheDir(); err == nil {
		o.folder = filepath.Join(cache, "callengine")
	}
	return o
}

var errNoCache = errors.New("this user has no cache folder")

// path has some of the hash in it, so that builds with different models can share a folder.
func (o *origin) path() string {
	return filepath.Join(o.folder, "silero_vad-"+o.sha256[:12]+".onnx")
}

func (o *origin) cached() (*silero.Model, error) {
	if o.folder == "" {
		return nil, errNoCache
	}
	file, err := os.ReadFile(o.path())
	if err != nil {
		return nil, err
	}
	return o.parse(file)
}

func (o *origin) parse(file []byte) (*silero.Model, error) {
	if sum := fmt.Sprintf("%x", sha256.Sum256(file)); sum != o.sha256 {
		return nil, fmt.Errorf("its SHA-256 is %s, and should be %s", sum, o.sha256)
	}
	return silero.Parse(file)
}

func (o *origin) download(ctx context.Context) (file []byte, model *silero.Model, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Close = true // there will be no second request
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	if file, err = io.ReadAll(io.LimitReader(response.Body, silero.MaxFileSize)); err != nil {
		return nil, nil, fmt.Errorf("the download broke off: %w", err)
	}
	model, err = o.parse(file)
	return file, model, err
}

// keep renames a whole file into place, so that another process never reads a part.
func (o *origin) keep(file []byte) error {
	if o.folder == "" {
		return errNoCache
	}
	if err := os.MkdirAll(o.folder, 0o755); err != nil {
		return err
	}
	part, err := os.CreateTemp(o.folder, "silero_vad-*.part")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(part.Name()) }() // gone already, if all went well
	_, err = part.Write(file)
	if err := errors.Join(err, part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), o.path())
}

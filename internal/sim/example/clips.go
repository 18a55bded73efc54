package example

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/thesyncim/gopus/container/ogg"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

//go:embed clips/*.opus
var clipFiles embed.FS

// decoded holds each clip that has been asked for, by clipKey.
var decoded sync.Map

type clipKey struct {
	name   string
	format audio.Format
}

func clip(name string, f audio.Format) []byte {
	get, _ := decoded.LoadOrStore(clipKey{name, f}, sync.OnceValue(func() []byte {
		pcm, err := decode("clips/" + name + ".opus")
		if err != nil {
			panic(fmt.Sprintf("the built-in clip %s is damaged: %v", name, err))
		}
		return slices.Clip(audio.Convert(audio.PCM24, f, pcm))
	}))
	return get.(func() []byte)()
}

// decode reads Ogg Opus as PCM24. It keeps the encoder's few milliseconds of
// padding, which leaves whole frames.
func decode(path string) ([]byte, error) {
	file, err := clipFiles.Open(path)
	if err != nil {
		return nil, err
	}
	packets, err := ogg.NewReader(file)
	if err != nil {
		return nil, err
	}
	decoder := media.Opus.NewDecoder()
	var pcm []byte
	for {
		packet, _, err := packets.ReadPacket()
		if errors.Is(err, io.EOF) {
			return pcm, nil
		} else if err != nil {
			return nil, err
		}
		pcm = decoder.Decode(pcm, packet)
	}
}

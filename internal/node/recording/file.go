package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/callengine/callengine/audio"
)

// The layout that audio.WriteWAV gives two channels.
const (
	headerSize = 44
	blockSize  = 4 // one sample of each side
	riffSizeAt = 4
	rateAt     = 24
	dataSizeAt = 40
)

type header [headerSize]byte

// sized returns the header of a file that ends at end.
func (h header) sized(end int64) []byte {
	binary.LittleEndian.PutUint32(h[riffSizeAt:], uint32(end-8))
	binary.LittleEndian.PutUint32(h[dataSizeAt:], uint32(end-headerSize))
	return h[:]
}

func (h header) format() (audio.Format, error) {
	for _, format := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU} {
		if format.Rate() == int(binary.LittleEndian.Uint32(h[rateAt:])) {
			return format, nil
		}
	}
	return 0, errors.New("its header is damaged")
}

// measure finds where a file's whole samples end, from its length: a crash or a
// full disk may have left the header behind. It is 0 if there is no header yet.
func measure(file *os.File) (h header, end int64, modified time.Time, err error) {
	info, err := file.Stat()
	if err != nil || info.Size() < headerSize {
		return h, 0, modified, err
	}
	_, err = file.ReadAt(h[:], 0)
	return h, info.Size() - info.Size()%blockSize, info.ModTime(), err
}

// appendTo adds a clip to a file and then its new length to the header, so that
// the file plays at every moment. It is opened each time, since another node may
// have continued or erased it.
func appendTo(path string, create bool, c clip) (err error) {
	flags := os.O_RDWR
	if create {
		flags |= os.O_CREATE
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	h, end, _, err := measure(file)
	if err != nil {
		return err
	}
	if end > 0 {
		format, err := h.format()
		if err != nil {
			return fmt.Errorf("continue %s: %w", path, err)
		}
		if format.Rate() != c.format.Rate() { // the caller has rejoined with another codec
			c = clip{format, audio.Convert(c.format, format, c.fromCaller), audio.Convert(c.format, format, c.toCaller)}
		}
	}
	var wav bytes.Buffer
	if err := audio.WriteWAV(&wav, c.format, c.fromCaller, c.toCaller); err != nil {
		return err
	}
	if end == 0 {
		_, err = file.WriteAt(wav.Bytes(), 0)
		return err
	}
	samples := wav.Bytes()[headerSize:]
	if end+int64(len(samples)) > math.MaxUint32 {
		return fmt.Errorf("%s has the 4 GiB that a WAV file can hold", path)
	}
	if _, err = file.WriteAt(samples, end); err == nil {
		_, err = file.WriteAt(h.sized(end+int64(len(samples))), 0)
	}
	return err
}

// Snapshot is a whole WAV file: a recording as it was when it was opened.
type Snapshot struct {
	io.ReadSeeker
	io.Closer
	Modified time.Time
}

func openSnapshot(path string) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	h, end, modified, err := measure(file)
	if err == nil && end == 0 {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Snapshot{io.NewSectionReader(overlay{file, h.sized(end)}, 0, end), file, modified}, nil
}

// overlay reads a file with another header in place of its own.
type overlay struct {
	file   io.ReaderAt
	header []byte
}

func (o overlay) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.file.ReadAt(p, offset)
	if offset < headerSize {
		copy(p[:n], o.header[offset:])
	}
	return n, err
}

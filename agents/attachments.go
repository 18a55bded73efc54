package agents

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

// Limits of the files that a team names.
const (
	maxKnowledgeFile = 1 << 20
	maxSoundFile     = 16 << 20
	maxAttached      = 128 << 20 // all that they come to in memory
)

// opener opens a regular file, named relative to the team file with slashes.
type opener func(name string) (fs.File, error)

// errNotRegular is checked before opening, which a pipe would block.
var errNotRegular = errors.New("it is not a regular file")

func besideOnDisk(teamFile string) opener {
	return func(name string) (fs.File, error) {
		if name = filepath.FromSlash(name); !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(teamFile), name)
		}
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			return nil, errNotRegular
		}
		return os.Open(name)
	}
}

func besideInFS(fsys fs.FS, teamFile string) opener {
	return func(name string) (fs.File, error) {
		name = path.Join(path.Dir(teamFile), name)
		if info, err := fs.Stat(fsys, name); err == nil && !info.Mode().IsRegular() {
			return nil, errNotRegular
		}
		return fsys.Open(name)
	}
}

// attachments reads the files that a team names.
type attachments struct {
	open   opener
	total  int
	sounds map[string][]byte
}

// read returns nil for a file that it has reported.
func (a *attachments) read(s setting, limit int) []byte {
	if !s.isText() || a.total > maxAttached {
		return nil
	}
	var data []byte
	file, err := a.open(strings.ReplaceAll(strings.TrimSpace(s.Text), `\`, "/"))
	if err == nil {
		defer func() { _ = file.Close() }()
		data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	a.charge(s, len(data))
	switch {
	case err != nil:
		s.fail(codeFile, "cannot read %s: %v; name a file, relative to the team file", quote(s.Text), withoutPath(err))
	case len(data) > limit:
		s.fail(codeLimit, "%s is larger than %d MiB, the limit for `%s`; shorten it", quote(s.Text), limit>>20, s.key)
	default:
		return data
	}
	return nil
}

func (a *attachments) charge(s setting, size int) {
	if a.total += size; a.total > maxAttached {
		s.fail(codeLimit, "the team's knowledge and audio come to more than %d MiB; use less", maxAttached>>20)
	}
}

// knowledge joins text files, each under its name.
func (a *attachments) knowledge(value setting) string {
	var parts []string
	for _, item := range value.list() {
		data := a.read(item, maxKnowledgeFile)
		if data == nil {
			continue
		}
		text := strings.TrimSpace(strings.ReplaceAll(yamlfile.DecodeText(data), "\r\n", "\n"))
		switch {
		case !utf8.ValidString(text) || strings.ContainsRune(text, 0) || strings.HasPrefix(text, "%PDF-"):
			item.fail(codeFile, "%s is not UTF-8 text; save it as plain text or Markdown, in UTF-8", quote(item.Text))
		case text == "":
			item.warn(codeNoEffect, "%s is empty; fill it, or take it out of `knowledge`", quote(item.Text))
		default:
			name := path.Base(strings.ReplaceAll(strings.TrimSpace(item.Text), `\`, "/"))
			parts = append(parts, "Reference material from "+name+":\n\n"+text)
		}
	}
	return strings.Join(parts, "\n\n")
}

// sound reads a WAV file, once however many edges name it.
func (a *attachments) sound(s setting) []byte {
	if !s.isText() {
		return nil
	}
	pcm, err := remember(&a.sounds, s.Text, func(string) ([]byte, error) {
		data := a.read(s, maxSoundFile)
		if data == nil {
			return nil, nil
		}
		pcm, err := audio.ReadWAV(bytes.NewReader(data), audio.PCM24)
		a.charge(s, max(0, len(pcm)-len(data)))
		return pcm, err
	})
	if err != nil {
		s.fail(codeFile, "cannot play %s: %v; save it as a 16-bit PCM WAV file", quote(s.Text), err)
	}
	return pcm
}

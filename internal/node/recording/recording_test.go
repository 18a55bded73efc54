package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

// Tones: the caller's first and second, and the agent's.
const first, second, agent = tone.FirstFree, tone.FirstFree + 1, tone.FirstFree + 2

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, log io.Writer) *Folder {
	t.Helper()
	f, err := Open(dir, time.Hour, zerolog.New(log))
	must(t, err)
	t.Cleanup(func() {
		f.stopSweeping()
		f.workers.Wait()
	})
	return f
}

// talk has both sides speak at once, at the clock's pace.
func talk(r call.Recording, format audio.Format, callerTone int, length time.Duration) {
	left, right, size := tone.Make(format, callerTone, length), tone.Make(format, agent, length), format.FrameSize()
	for at := 0; at < len(left); at += size {
		r.Write(left[at:at+size], right[at:at+size])
		time.Sleep(audio.FrameDuration)
	}
}

func read(t *testing.T, f *Folder, id string) []byte {
	t.Helper()
	snapshot, err := f.Read(t.Context(), id)
	must(t, err)
	data, err := io.ReadAll(snapshot)
	must(t, errors.Join(err, snapshot.Close()))
	return data
}

// sound is what a player would find in a file.
type sound struct {
	length      time.Duration
	left, right []int // tones
}

func listen(t *testing.T, wav []byte) sound {
	t.Helper()
	mixed, err := audio.ReadWAV(bytes.NewReader(wav), audio.PCMU)
	must(t, err)
	rate := int(binary.LittleEndian.Uint32(wav[rateAt:]))
	tonesOf := func(side int) (tones []int) {
		var pcm []byte
		for block := range slices.Chunk(wav[headerSize:], blockSize) {
			pcm = append(pcm, block[2*side:][:2]...)
		}
		format := audio.PCM24
		if rate == audio.PCMU.Rate() {
			format, pcm = audio.PCMU, audio.PCMU.Encode(nil, audio.PCM16.Decode(nil, pcm))
		}
		for _, run := range tone.Runs(format, pcm) {
			if run.ID > tone.Silence {
				tones = append(tones, run.ID)
			}
		}
		return slices.Compact(tones)
	}
	return sound{audio.PCMU.Duration(len(mixed)), tonesOf(0), tonesOf(1)}
}

func expect(t *testing.T, wav []byte, length time.Duration, left ...int) {
	t.Helper()
	got := listen(t, wav)
	if got.length != length || !slices.Equal(got.left, left) || !slices.Equal(got.right, []int{agent}) {
		t.Errorf("the recording is %v, want %v", got, sound{length, left, []int{agent}})
	}
}

func TestTheCallerIsOnTheLeftOfAPrivateFile(t *testing.T) {
	for _, format := range []audio.Format{audio.PCM24, audio.PCMU, audio.PCMA} {
		synctest.Test(t, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "new")
			f := open(t, dir, io.Discard)
			r := f.Record("../a", format)
			talk(r, format, first, 2500*time.Millisecond)
			r.Write(nil, nil)
			r.Close()
			expect(t, read(t, f, "../a"), 2520*time.Millisecond, first)
			for path, want := range map[string]fs.FileMode{dir: 0o700, filepath.Join(dir, "..%2Fa.call.wav"): 0o600} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
					t.Errorf("%s: %v %v, want the mode %v", path, info, err, want)
				}
			}
		})
	}
}

func TestTheFilePlaysAfterACrashAndAnotherNodeGoesOnWithIt(t *testing.T) {
	for _, formats := range [][2]audio.Format{{audio.PCM24, audio.PCM24}, {audio.PCM24, audio.PCMU}, {audio.PCMA, audio.PCM24}} {
		synctest.Test(t, func(t *testing.T) {
			dying, heir := open(t, t.TempDir(), io.Discard), open(t, t.TempDir(), io.Discard)
			r := dying.Record("a", formats[0])
			time.Sleep(time.Millisecond) // so that no frame falls on a tick
			talk(r, formats[0], first, 2500*time.Millisecond)
			left, err := os.ReadFile(dying.path("a"))
			must(t, err)
			r.Close()
			expect(t, left, 2*time.Second, first)

			// The crash came between some samples and their header, and tore the last.
			torn := append(left, make([]byte, formats[0].Rate()*blockSize+3)...)
			must(t, os.WriteFile(heir.path("a"), torn, 0o600))
			expect(t, read(t, heir, "a"), 3*time.Second, first)

			r = heir.Record("a", formats[1])
			talk(r, formats[1], second, time.Second)
			r.Close()
			synctest.Wait()
			whole, err := os.ReadFile(heir.path("a"))
			must(t, err)
			expect(t, whole, 4*time.Second, first, second)
		})
	}
}

func TestAStalledDiskHoldsNoCallUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, awake := open(t, t.TempDir(), io.Discard), make(chan struct{})
		f.save = func(path string, create bool, c clip) error {
			<-awake
			return appendTo(path, create, c)
		}
		r := f.Record("a", audio.PCMU)
		synctest.Wait()
		talk(r, audio.PCMU, first, queueLimit+3*time.Second)
		r.Close()
		close(awake)
		expect(t, read(t, f, "a"), queueLimit, first)
		if f.Lost() != 3*time.Second {
			t.Errorf("%v were counted as lost", f.Lost())
		}
	})
}

func TestAFullDiskLeavesAGapAndOneLineInTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		var full atomic.Bool
		f := open(t, t.TempDir(), &log)
		f.save = func(path string, create bool, c clip) error {
			if full.Load() {
				return syscall.ENOSPC
			}
			return appendTo(path, create, c)
		}
		full.Store(true)
		r := f.Record("a", audio.PCMU)
		time.Sleep(time.Millisecond)
		talk(r, audio.PCMU, first, 3*time.Second)
		full.Store(false)
		talk(r, audio.PCMU, second, time.Second)
		r.Close()
		expect(t, read(t, f, "a"), time.Second, second)
		if f.Lost() != 3*time.Second || strings.Count(log.String(), "no space left") != 1 {
			t.Errorf("%v were counted as lost, and the log is %s", f.Lost(), &log)
		}
	})
}

func TestAnErasedRecordingDoesNotComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		holder, other := open(t, dir, io.Discard), open(t, dir, io.Discard)
		r := holder.Record("a", audio.PCMU)
		talk(r, audio.PCMU, first, 1500*time.Millisecond)
		must(t, other.Erase(t.Context(), "a"))
		r.Close()
		if _, err := holder.Read(t.Context(), "a"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading it gave %v", err)
		}
		must(t, other.Erase(t.Context(), "a"))
	})
}

func TestRetentionDeletesOldRecordingsAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for name, age := range map[string]time.Duration{"old.call.wav": 2 * time.Hour, "new.call.wav": 0, "music.wav": 2 * time.Hour} {
			path := filepath.Join(dir, name)
			must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-age))))
		}
		open(t, dir, io.Discard)
		for _, want := range [][]string{{"music.wav", "new.call.wav"}, {"music.wav"}} {
			time.Sleep(40 * time.Minute)
			if got, _ := fs.Glob(os.DirFS(dir), "*"); !slices.Equal(got, want) {
				t.Errorf("the folder has %v, want %v", got, want)
			}
		}
	})
}

func TestAFileIsNoFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.wav")
	must(t, os.WriteFile(path, nil, 0o600))
	if _, err := Open(path, time.Hour, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "out.wav: not a directory") {
		t.Errorf("the error is %v", err)
	}
}

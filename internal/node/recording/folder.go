// Package recording keeps the sound of calls in a folder: one stereo WAV file
// each, with the caller on the left. Nodes may share the folder.
package recording

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

const (
	// suffix tells recordings from the folder's other files, which are never deleted.
	suffix = ".call.wav"
	// leastAge spares the file of a call that waits for its caller to rejoin.
	leastAge      = time.Minute
	sweepInterval = 10 * time.Minute
)

// Folder is a [call.Recorder]. Any goroutine may use it.
type Folder struct {
	dir        string
	log        zerolog.Logger
	lostFrames atomic.Int64
	// save is appendTo, but for tests of a disk that stalls or fails.
	save func(path string, create bool, c clip) error

	stopSweeping context.CancelFunc
	workers      sync.WaitGroup

	mu   sync.Mutex
	live map[string]*recording
}

// Open makes the folder if need be, and from then on deletes the recordings
// that were last written longer ago than retention.
func Open(dir string, retention time.Duration, log zerolog.Logger) (*Folder, error) {
	if err := checkWritable(dir); err != nil {
		return nil, fmt.Errorf("recordings need a folder that can be written: %w", err)
	}
	f := &Folder{dir: dir, log: log, save: appendTo, live: map[string]*recording{}}
	ctx, stop := context.WithCancel(context.Background())
	f.stopSweeping = stop
	f.workers.Go(func() { f.sweep(ctx, max(retention, leastAge)) })
	return f, nil
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(dir, ".trial")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// path escapes the ID, which a request or an embedding program may have chosen.
func (f *Folder) path(sessionID string) string {
	return filepath.Join(f.dir, url.QueryEscape(sessionID)+suffix)
}

// Record implements [call.Recorder].
func (f *Folder) Record(sessionID string, format audio.Format) call.Recording {
	r := newRecording(f, sessionID, format)
	f.mu.Lock()
	defer f.mu.Unlock()
	earlier := f.live[sessionID]
	f.live[sessionID] = r
	f.workers.Go(func() {
		if earlier != nil {
			<-earlier.saved
		}
		r.run()
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.live[sessionID] == r {
			delete(f.live, sessionID)
		}
	})
	return r
}

// settle waits until a call that has just ended here is whole on disk.
func (f *Folder) settle(ctx context.Context, sessionID string) error {
	f.mu.Lock()
	r := f.live[sessionID]
	f.mu.Unlock()
	if r == nil || !r.isClosed() {
		return nil
	}
	select {
	case <-r.saved:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the recording is still being written: %w", ctx.Err())
	}
}

// Read opens what there is so far of a call's recording. The error is
// [fs.ErrNotExist] if there is nothing.
func (f *Folder) Read(ctx context.Context, sessionID string) (*Snapshot, error) {
	if err := f.settle(ctx, sessionID); err != nil {
		return nil, err
	}
	return openSnapshot(f.path(sessionID))
}

// Has reports whether there is a recording under this ID, which Record would go on with.
func (f *Folder) Has(sessionID string) bool {
	_, err := os.Stat(f.path(sessionID))
	return err == nil
}

// Erase deletes a call's recording, if it has one.
func (f *Folder) Erase(ctx context.Context, sessionID string) error {
	if err := f.settle(ctx, sessionID); err != nil {
		return err
	}
	return remove(f.path(sessionID))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENAMETOOLONG) {
		return err
	}
	return nil
}

// Lost is the length of all the sound that the disk has not taken.
func (f *Folder) Lost() time.Duration {
	return time.Duration(f.lostFrames.Load()) * audio.FrameDuration
}

func (f *Folder) sweep(ctx context.Context, retention time.Duration) {
	for {
		if err := f.removeBefore(ctx, time.Now().Add(-retention)); err != nil {
			f.log.Error().Err(err).Msg("old recordings could not be deleted")
		}
		select {
		case <-time.After(min(retention, sweepInterval)):
		case <-ctx.Done():
			return
		}
	}
}

// removeBefore goes on after a failure, and returns the last.
func (f *Folder) removeBefore(ctx context.Context, cutoff time.Time) error {
	entries, failure := os.ReadDir(f.dir)
	for _, entry := range entries {
		if ctx.Err() != nil || !strings.HasSuffix(entry.Name(), suffix) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.ModTime().Before(cutoff) {
			if err := remove(filepath.Join(f.dir, entry.Name())); err != nil {
				failure = err
			}
		}
	}
	return failure
}

// Close waits, until ctx ends, for the recordings to reach the disk. Their calls must have ended.
func (f *Folder) Close(ctx context.Context) error {
	f.stopSweeping()
	done := make(chan struct{})
	go func() {
		f.workers.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the ends of some recordings did not reach %s: %w", f.dir, ctx.Err())
	}
}

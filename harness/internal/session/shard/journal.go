package shard

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A journal's name is one of these, and then random letters.
const (
	leaderPrefix   = "leader-"
	followerPrefix = "follower-"
	extension      = ".jsonl"
)

// beat is how often a journal grows, even with nothing to say. That growth is its writer's sign of life.
const beat = 250 * time.Millisecond

// A journal is the file that this process appends to. It is written in the
// background, so that a slow file system never holds up a load.
type journal struct {
	path    string
	urgent  chan struct{}
	closing chan struct{}
	writer  sync.WaitGroup

	mu      sync.Mutex
	pending []byte
	err     error // the first; nothing is written after it
}

func newJournal(dir, prefix string) (*journal, error) {
	j := &journal{path: filepath.Join(dir, prefix+rand.Text()+extension), urgent: make(chan struct{}, 1), closing: make(chan struct{})}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(j.path, nil, 0o644); err != nil {
		return nil, err
	}
	j.post(message{Kind: kindHello, Text: schema})
	j.writer.Go(j.write)
	return j, nil
}

func (j *journal) name() string { return filepath.Base(j.path) }

// queue adds a message that can wait for the next beat.
func (j *journal) queue(m message) {
	line, err := json.Marshal(m)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	if j.err == nil {
		j.pending = append(append(j.pending, line...), '\n')
	}
}

// post adds a message that is written at once.
func (j *journal) post(m message) {
	j.queue(m)
	select {
	case j.urgent <- struct{}{}:
	default:
	}
}

func (j *journal) write() {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for open := true; open; j.flush() {
		select {
		case <-ticker.C:
			j.queue(message{Kind: kindBeat})
		case <-j.urgent:
		case <-j.closing:
			open = false
		}
	}
}

// flush opens the file anew each time, because NFS shows other machines only what has been closed.
func (j *journal) flush() {
	j.mu.Lock()
	lines := j.pending
	j.pending = nil
	j.mu.Unlock()
	if len(lines) == 0 {
		return
	}
	f, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = f.Write(lines)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.err, j.pending = cmp.Or(j.err, err), nil
	}
}

// failed returns why the journal is no longer written, or nil.
func (j *journal) failed() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return fmt.Errorf("cannot write to the other shards: %w", j.err)
	}
	return nil
}

// close writes what is pending, and ends the beats.
func (j *journal) close() {
	close(j.closing)
	j.writer.Wait()
}

package shard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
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
	beats := time.Tick(beat)
	for open := true; open; j.flush() {
		select {
		case <-beats:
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

// pause sleeps between two polls. It fails if ctx ends first, or if the journal is no longer written.
func (j *journal) pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return errors.Join(fmt.Errorf("cannot write to the other shards: %w", j.err), context.Cause(ctx))
	}
	return context.Cause(ctx)
}

// close writes what is pending, and ends the beats.
func (j *journal) close() {
	close(j.closing)
	j.writer.Wait()
}

// longestRead bounds the memory that catching up takes. No line comes near it.
const longestRead = 8 << 20

// A tail reads another process's journal as it grows.
type tail struct {
	path    string
	offset  int64
	backlog []message
	grew    time.Time // when it was last seen to, on this process's monotonic clock
	trouble error     // of the last read; it may pass
}

func (t *tail) name() string { return filepath.Base(t.path) }

// next returns the next message, or one of no kind if there is none yet. It
// fails once the journal has not grown for as long as silence, or is not one.
func (t *tail) next(silence time.Duration) (message, error) {
	if len(t.backlog) == 0 {
		asked := time.Now() // a read that was held up, or this process, says nothing about the writer
		if err := t.fill(); err != nil {
			return message{}, err
		}
		switch {
		case asked.Sub(t.grew) > silence && t.trouble != nil:
			return message{}, fmt.Errorf("has been out of reach for %v: %w", silence, t.trouble)
		case asked.Sub(t.grew) > silence:
			return message{}, fmt.Errorf("has given no sign of life for %v", silence)
		case len(t.backlog) == 0:
			return message{}, nil
		}
	}
	m := t.backlog[0]
	t.backlog = t.backlog[1:]
	return m, nil
}

func (t *tail) fill() error {
	var data []byte
	data, t.trouble = t.read()
	// NFS may show zeros where a write has not arrived yet, and any system half a line.
	data, _, _ = bytes.Cut(data, []byte{0})
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var m message
		if err := json.Unmarshal(line, &m); err != nil {
			return fmt.Errorf("wrote something unreadable in %s: %w", t.path, err)
		}
		if t.offset == 0 && m.Text != schema {
			return fmt.Errorf("wrote %s in a format other than %s", t.path, schema)
		}
		t.offset, t.grew = t.offset+int64(len(line)), time.Now()
		if m.Kind != kindHello && m.Kind != kindBeat {
			t.backlog = append(t.backlog, m)
		}
	}
	return nil
}

// read opens the file anew each time, because only that makes NFS look past its cache.
func (t *tail) read() ([]byte, error) {
	f, err := os.Open(t.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, t.offset, longestRead))
}

// candidates are the journals that might be a peer's, by name. Most that an earlier launch left just stay silent.
type candidates map[string]*tail

// discover adds the journals in dir that have the prefix, and returns the new ones' names.
func (c candidates) discover(dir, prefix string) (found []string) {
	entries, _ := os.ReadDir(dir) // what an error hides is found by the next look, or reported as missing
	for _, entry := range entries {
		name := entry.Name()
		if _, known := c[name]; !known && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, extension) {
			c[name] = &tail{path: filepath.Join(dir, name), grew: time.Now()}
			found = append(found, name)
		}
	}
	return found
}

// find returns a journal with a message of that kind that names self, and stops looking at that journal.
func (c candidates) find(k kind, self string) (*tail, message) {
	const forever = 1<<63 - 1
	for name, t := range c {
		for t != nil {
			m, err := t.next(forever)
			if m.Kind == k && m.Text == self {
				c[name] = nil
				return t, m
			}
			if err != nil || m.Kind != "" && m.Kind != kindInvite { // it has moved on, with someone else
				c[name] = nil
			}
			if m.Kind != kindInvite {
				break
			}
		}
	}
	return nil, message{}
}

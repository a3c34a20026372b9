package wire

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// streaming starts to read r, and returns once its reader has taken it on.
func (r remote) streaming(t *testing.T, handle Handler) <-chan error {
	ended, s := make(chan error, 1), r.resp.link.socket
	go func() {
		_, err := r.resp.Stream(SSE, handle)
		ended <- err
	}()
	require.Eventually(t, func() bool {
		s.reader.mu.Lock()
		defer s.reader.mu.Unlock()
		return s.take != nil
	}, time.Minute, ms)
	return ended
}

// queue writes to a stream whose reader the test holds back, and returns once all of it has arrived.
func (r remote) queue(t *testing.T, data string) {
	_, err := io.WriteString(r.conn, data)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		n, _ := unix.IoctlGetInt(r.resp.link.socket.fd, unix.SIOCINQ)
		return n == len(data)
	}, time.Minute, ms)
}

func TestAFloodTakesTurnsWithOtherStreams(t *testing.T) {
	flood, quiet := openRemote(t, "http"), openRemote(t, "http")
	shared := flood.resp.link.socket.reader
	quiet.resp.link.socket.reader = shared
	var order string
	note := func(e Event) (bool, error) {
		order += string(e.Data[:1])
		return true, nil
	}
	floodEnded, quietEnded := flood.streaming(t, note), quiet.streaming(t, note)

	shared.mu.Lock()
	flood.queue(t, strings.Repeat("data: "+strings.Repeat("f", len(shared.buf)*2/3)+"\n\n", 2))
	quiet.queue(t, "data: q\n\n")
	shared.mu.Unlock()
	flood.conn.Close()
	quiet.conn.Close()

	require.NoError(t, <-floodEnded)
	require.NoError(t, <-quietEnded)
	assert.Equal(t, "fqf", order)
}

func TestTheWatchdogWaitsForEveryReader(t *testing.T) {
	r := openRemote(t, "http")
	reader := r.resp.link.socket.reader
	reader.mu.Lock()
	defer reader.mu.Unlock()
	beats := func() int {
		r.client.watchdog.mu.Lock()
		defer r.client.watchdog.mu.Unlock()
		return r.client.watchdog.count
	}
	before := beats()
	time.Sleep(20 * beat)
	assert.LessOrEqual(t, beats(), before+1, "only a beat that was already past this reader may end")
}

func TestClosingEndsAStreamThatWaits(t *testing.T) {
	for name, end := range map[string]func(remote){
		"the connection": func(r remote) { r.resp.link.close() },
		"the client":     func(r remote) { r.client.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := openRemote(t, "http")
			ended := r.streaming(t, allOutput)
			end(r)
			assert.Equal(t, record.CutStream, Kind(<-ended))

			r.resp.exchange.Close()
			require.NoError(t, r.conn.SetReadDeadline(time.Now().Add(time.Minute)))
			_, err := r.conn.Read(make([]byte, 1))
			assert.ErrorIs(t, err, unix.ECONNRESET, "no descriptor keeps the connection open")
		})
	}
}

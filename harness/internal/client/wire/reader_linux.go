package wire

import (
	"cmp"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// readers read the bodies of all replies. There is one for each core.
type readers struct {
	all      []*reader
	turn     atomic.Uint32
	stamping *os.File
}

// startReaders returns nil if the kernel does not stamp arrivals.
func startReaders() *readers {
	rs := &readers{stamping: startStamping()}
	if rs.stamping == nil {
		return nil
	}
	for range runtime.GOMAXPROCS(0) {
		r := startReader()
		if r == nil {
			rs.stop()
			return nil
		}
		rs.all = append(rs.all, r)
	}
	return rs
}

func (rs *readers) next() *reader { return rs.all[rs.turn.Add(1)%uint32(len(rs.all))] }

// readAll returns once every socket that was ready has been read.
func (rs *readers) readAll() {
	for _, r := range rs.all {
		r.readReady()
	}
}

func (rs *readers) stop() {
	rs.stamping.Close()
	for _, r := range rs.all {
		r.stop()
	}
}

// A reader serves many sockets from one goroutine, so that an event costs one system call and no wake-up of its own.
// It waits for its epoll instance as any goroutine waits for a socket, and so holds no thread.
type reader struct {
	file *os.File

	mu      sync.Mutex // held while a socket is read, and while it joins or leaves
	epoll   int
	sockets []*socket         // by descriptor
	ready   []unix.EpollEvent // with room for them all
	buf     [32 << 10]byte
}

func startReader() *reader {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, true) // the runtime polls only such files
	r := &reader{epoll: fd, file: os.NewFile(uintptr(fd), "reader")}
	raw, _ := r.file.SyscallConn()
	go raw.Read(func(uintptr) bool { //nolint:errcheck // it ends when the file is closed
		r.readReady()
		return false
	})
	return r
}

// stop fails every pump that runs, and any that follows.
func (r *reader) stop() {
	r.mu.Lock()
	for _, s := range r.sockets {
		if s != nil {
			r.end(s, net.ErrClosed)
		}
	}
	r.epoll = noDescriptor
	r.mu.Unlock()
	r.file.Close()
}

// readReady reads each socket that is ready, once.
func (r *reader) readReady() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.ready) == 0 {
		return
	}
	// A call that cannot block cannot be interrupted either, so the only failure is a closed reader.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(r.epoll),
		uintptr(unsafe.Pointer(&r.ready[0])), uintptr(len(r.ready)), 0, 0, 0)
	if errno != 0 {
		return
	}
	for _, event := range r.ready[:n] {
		if s := r.sockets[event.Fd]; s != nil {
			r.step(s, event.Events != unix.EPOLLIN)
		}
	}
}

// step reads s once. If more is waiting, or its end is, s goes to the back of the queue, so that a flood starves no other stream.
func (r *reader) step(s *socket, ending bool) {
	var failed error
	s.spent = false
	for failed == nil { // TLS gives one record at a time
		n, err := s.link.top.Read(r.buf[:])
		if n > 0 {
			failed = s.take(r.buf[:n])
		}
		if err == errSpent { //nolint:errorlint // never wrapped, and met for every event
			break
		}
		failed = cmp.Or(failed, err)
	}
	if failed == nil && (ending || !s.drained) {
		failed = r.watch(unix.EPOLL_CTL_MOD, s)
	}
	if failed != nil {
		r.end(s, failed)
	}
}

func (r *reader) watch(op int, s *socket) error {
	return unix.EpollCtl(r.epoll, op, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(s.fd)})
}

// end has the pump of s return err, unless it has ended.
func (r *reader) end(s *socket, err error) {
	if s.take != nil {
		r.sockets[s.fd], s.take = nil, nil
		s.ended <- err
	}
}

// join takes s away from the runtime's poller, which would otherwise wake for each event too.
func (r *reader) join(s *socket, take func([]byte) error) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if closed := s.raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return closed
	}
	if err == nil {
		s.link.Close() // only the runtime's descriptor
		err = r.watch(unix.EPOLL_CTL_ADD, s)
	}
	if err != nil {
		return Fail(record.ClientLimit,
			"the client cannot watch one more connection; raise its limit of open files (ulimit -Hn) or lower the load: %w", err)
	}
	for len(r.sockets) <= s.fd {
		r.sockets, r.ready = append(r.sockets, nil), append(r.ready, unix.EpollEvent{})
	}
	r.sockets[s.fd], s.take, s.ended = s, take, make(chan error, 1)
	s.expire(s.link.deadline)
	r.step(s, false) // TLS may hold records that came with the head
	return nil
}

// pump is [link.pump], with take called by the socket's reader.
func (s *socket) pump(take func([]byte) error) error {
	if err := s.reader.join(s, take); err != nil {
		return err
	}
	defer s.expire(time.Time{})
	return <-s.ended
}

// expire ends the pump at t; the zero time is never. It does nothing before the pump has begun.
func (s *socket) expire(t time.Time) {
	if s.alarm != nil {
		s.alarm.Stop()
	}
	if s.ended != nil && !t.IsZero() {
		s.alarm = time.AfterFunc(time.Until(t), func() {
			s.reader.mu.Lock()
			defer s.reader.mu.Unlock()
			s.reader.end(s, os.ErrDeadlineExceeded)
		})
	}
}

// close ends the pump and releases its descriptor. Any goroutine may call it, but not take.
func (s *socket) close() {
	s.reader.mu.Lock()
	s.reader.end(s, net.ErrClosed)
	fd := s.fd
	s.fd = noDescriptor
	s.reader.mu.Unlock()
	if fd != noDescriptor {
		unix.Close(fd)
	}
}

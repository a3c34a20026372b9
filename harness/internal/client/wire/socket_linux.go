package wire

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// startStamping returns a socket that keeps the kernel stamping packets while it
// is open, or nil. The kernel switches stamping on some time after the first
// socket asks and off after the last has gone, so that without it the first
// packet of a lone request would have no stamp.
func startStamping() io.Closer {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	growDescriptorTable(fd)
	file := os.NewFile(uintptr(fd), "stamping socket")
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) != nil {
		file.Close()
		return nil
	}
	return file
}

// growDescriptorTable makes room for many sockets now. Each doubling of the table
// stalls every dial for milliseconds, which would otherwise fall inside a load.
// The Go runtime has already raised the soft limit to the hard one.
func growDescriptorTable(fd int) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, int(min(limit.Cur, 1<<14))-1); err == nil {
		unix.Close(high)
	}
}

// socket reads a TCP connection together with the kernel's timestamps, without allocating.
type socket struct {
	raw      syscall.RawConn
	arrivals *arrivals
	try      func(fd uintptr) bool // s.receive, bound once

	// A step of the pump holds the descriptor, and allows one read of it that does not wait.
	pumped, spent bool
	fd            uintptr

	// The arguments and results of receive.
	into    []byte
	n       int
	err     error
	drained bool // nothing is left to read, not even the end of the stream

	header  unix.Msghdr
	vector  unix.Iovec
	control [8]uint64 // room for a timestamp and a count, aligned
}

func newSocket(conn *net.TCPConn, a *arrivals) *socket {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	// A refused option shows as reads without a stamp, or that never count as drained.
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1)
	})
	s := &socket{raw: raw, arrivals: a}
	s.try = s.receive
	s.header.Iov, s.header.Control = &s.vector, (*byte)(unsafe.Pointer(&s.control))
	s.header.SetIovlen(1)
	return s
}

// errSpent ends a step of the pump. It counts as temporary, so TLS keeps any part of a record and can be read again.
const errSpent = unix.EAGAIN

func (s *socket) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	var err error
	switch s.into = p; {
	case !s.pumped:
		err = s.raw.Read(s.try)
	case s.spent || !s.receive(s.fd):
		err = errSpent
	}
	s.into, s.spent = nil, true
	if err != nil {
		return 0, err
	}
	return s.n, s.err
}

// receive makes one read that does not block. It returns false if there was nothing to read.
func (s *socket) receive(fd uintptr) bool {
	s.vector.Base = &s.into[0]
	s.vector.SetLen(len(s.into))
	s.header.SetControllen(int(unsafe.Sizeof(s.control)))
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&s.header)), 0)
	s.vector.Base = nil
	s.n, s.err, s.drained = 0, nil, false
	switch {
	case errno == unix.EINTR:
		return s.receive(fd)
	case errno == unix.EAGAIN:
		s.drained = true
		return false
	case errno != 0:
		s.err = errno
	case n == 0:
		s.err = io.EOF
	default:
		s.n = int(n)
		at := now()
		if s.arrivals.stepped(at) {
			at = now() // or the thread was interrupted between reading the two clocks
		}
		s.arrivals.note(at, s.parseControl())
	}
	return true
}

// parseControl sets s.drained and returns the stamp in Unix nanoseconds, or 0.
func (s *socket) parseControl() (stamp int64) {
	for at := 0; at+unix.CmsgLen(0) < int(s.header.Controllen); {
		message := (*unix.Cmsghdr)(unsafe.Add(unsafe.Pointer(&s.control), at))
		data := unsafe.Add(unsafe.Pointer(message), unix.CmsgLen(0))
		switch {
		case message.Level == unix.SOL_SOCKET && message.Type == unix.SCM_TIMESTAMPNS:
			stamp = (*unix.Timespec)(data).Nano()
		case message.Level == unix.IPPROTO_TCP && message.Type == unix.TCP_CM_INQ:
			s.drained = *(*int32)(data) == 0
		}
		at += unix.CmsgSpace(int(message.Len) - unix.CmsgLen(0))
	}
	return stamp
}

// recheck is how often a waiting stream reads without being woken. The kernel
// does not count a reset as left to read, so one that came together with data
// wakes nobody a second time.
const recheck = time.Second

// pump is [link.pump] at one system call an event. An ordinary read starts with
// an attempt that finds nothing, because the runtime forgets readiness between
// calls. Staying inside one call keeps it, so a drained socket can wait at once.
func (s *socket) pump(l *link, take func([]byte) error) error {
	var failed error
	step := func(fd uintptr) bool {
		buf := l.client.buffers.Get().(*readBuffer)
		s.pumped, s.fd, s.spent = true, fd, false
		for failed == nil { // TLS gives one record at a time
			n, err := l.top.Read(buf[:])
			if n > 0 {
				failed = take(buf[:n])
			}
			if err == errSpent { //nolint:errorlint // never wrapped, and met for every event
				break
			}
			failed = cmp.Or(failed, err)
		}
		s.pumped = false
		l.client.buffers.Put(buf)
		return failed != nil || !s.drained
	}
	for failed == nil {
		wake := time.Now().Add(recheck)
		if !l.deadline.IsZero() && l.deadline.Before(wake) {
			wake = l.deadline
		}
		_ = l.SetReadDeadline(wake) // fails only once closed, which the read reports
		err := s.raw.Read(step)
		early := l.deadline.IsZero() || time.Now().Before(l.deadline)
		if err != nil && (!early || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return err
		}
	}
	return failed
}

// hungUp reports whether the peer has already closed the connection.
func (s *socket) hungUp() (closed bool) {
	_ = s.raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		closed = n > 0
	})
	return closed
}

// newPulse returns a timer that wakes its reader through the network poller, as
// a socket does. Go's own timers jump the queue that sockets wait in, and so
// would understate how late a busy process reads.
func newPulse() pulse {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return newTickerPulse()
	}
	file := os.NewFile(uintptr(fd), "watchdog timer")
	period := unix.NsecToTimespec(int64(beat))
	if unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil) != nil {
		file.Close()
		return newTickerPulse()
	}
	count := make([]byte, 8)
	return pulse{
		wait: func() bool { _, err := file.Read(count); return err == nil },
		stop: func() { file.Close() },
	}
}

package wire

import (
	"io"
	"math"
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
func startStamping() *os.File {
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
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, min(DescriptorLimit(), 1<<14)-1); err == nil {
		unix.Close(high)
	}
}

// DescriptorLimit returns how many files and connections the process may have open.
func DescriptorLimit() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32))
}

// socket reads a TCP connection together with the kernel's timestamps, without allocating.
type socket struct {
	link *link
	raw  syscall.RawConn
	try  func(fd uintptr) bool // s.receive, bound once

	// A body is read by a reader, whose lock guards these.
	reader *reader
	fd     int                // a descriptor of its own, once the pump has begun
	take   func([]byte) error // nil unless the pump runs
	spent  bool               // this step has had its one read
	ended  chan error
	alarm  *time.Timer

	// The arguments and results of receive.
	into    []byte
	n       int
	err     error
	drained bool // no data is left to read

	header  unix.Msghdr
	vector  unix.Iovec
	control [4]uint64 // room for a timestamp, aligned
}

const noDescriptor = -1

func newSocket(conn *net.TCPConn, l *link) *socket {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	// A refused option shows as reads without a stamp.
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	s := &socket{link: l, raw: raw, reader: l.client.readers.next(), fd: noDescriptor}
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
	s.into = p
	switch {
	case s.take == nil:
		err = s.raw.Read(s.try)
	case s.spent || !s.receive(uintptr(s.fd)):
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
		s.n, s.drained = int(n), int(n) < len(s.into)
		at := now()
		if s.link.stepped(at) {
			at = now() // or the thread was interrupted between reading the two clocks
		}
		s.link.note(at, s.stamp())
	}
	return true
}

// stamp returns that of the latest read in Unix nanoseconds, or 0.
func (s *socket) stamp() int64 {
	message := (*unix.Cmsghdr)(unsafe.Pointer(&s.control))
	if int(s.header.Controllen) < unix.CmsgLen(0) || message.Level != unix.SOL_SOCKET || message.Type != unix.SCM_TIMESTAMPNS {
		return 0
	}
	return (*unix.Timespec)(unsafe.Add(unsafe.Pointer(message), unix.CmsgLen(0))).Nano()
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
		wait: func() bool {
			_, err := file.Read(count)
			return err == nil
		},
		stop: func() { file.Close() },
	}
}

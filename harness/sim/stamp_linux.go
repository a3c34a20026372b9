package sim

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stampArrivals asks the kernel for receive times on a listener's connections.
// Without them, a busy simulator's delay in reading a request would be missing
// from its log, and look like an error of the client's.
func stampArrivals(_, _ string, c syscall.RawConn) error {
	return c.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) // else the time of the read serves
	})
}

// readStamped reads from c, and also returns when the newest of those bytes arrived.
func readStamped(c net.Conn, p []byte) (int, time.Time, error) {
	tcp, ok := c.(*net.TCPConn)
	if !ok || len(p) == 0 {
		n, err := c.Read(p)
		return n, time.Now(), err
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, time.Now(), err
	}
	var (
		control     [64]byte
		n, nControl int
		recvErr     error
	)
	err = raw.Read(func(fd uintptr) bool {
		for {
			n, nControl, _, _, recvErr = unix.Recvmsg(int(fd), p, control[:], 0)
			if !errors.Is(recvErr, unix.EINTR) {
				return !errors.Is(recvErr, unix.EAGAIN)
			}
		}
	})
	now := time.Now()
	switch {
	case err != nil:
		return 0, now, err
	case recvErr != nil:
		return 0, now, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("recvmsg", recvErr)}
	case n == 0:
		return 0, now, io.EOF
	}
	return n, arrival(control[:nControl], now), nil
}

// arrival returns the stamp in a control message on now's monotonic clock, or now if there is none.
func arrival(control []byte, now time.Time) time.Time {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 || messages[0].Header.Type != unix.SCM_TIMESTAMPNS {
		return now
	}
	var stamp unix.Timespec
	if _, err := binary.Decode(messages[0].Data, binary.NativeEndian, &stamp); err != nil {
		return now
	}
	return now.Add(-max(0, now.Sub(time.Unix(stamp.Unix()))))
}

// eagerWriter returns a function that writes as much to c as fits at once, or nil if c is no socket.
func eagerWriter(c net.Conn) func([]byte) (int, error) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	var (
		data  []byte
		n     uintptr
		errno unix.Errno
	)
	write := func(fd uintptr) { // raw, since it cannot block and the scheduler need not be told
		n, _, errno = unix.RawSyscall(unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	}
	return func(p []byte) (int, error) {
		data = p
		switch err := raw.Control(write); {
		case err != nil:
			return 0, err
		case errno == unix.EAGAIN || errno == unix.EINTR:
			return 0, nil
		case errno != 0:
			return 0, os.NewSyscallError("write", errno)
		}
		return int(n), nil
	}
}

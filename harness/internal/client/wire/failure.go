package wire

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Failure is an error with a kind. Every error of an [Exchange] or a [Response] is one.
// Its text may quote the server, and so may hold secrets.
type Failure struct {
	Kind record.Status
	Err  error
}

// Fail returns a failure whose cause is formatted as by [fmt.Errorf].
func Fail(kind record.Status, format string, args ...any) error {
	return &Failure{kind, fmt.Errorf(format, args...)}
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Kind returns the kind of err: [record.OK] for nil, and [record.Malformed] if it has none.
func Kind(err error) record.Status {
	if err == nil {
		return record.OK
	}
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Kind
	}
	return record.Malformed
}

func tooLarge(what string, limit int) error {
	return Fail(record.TooLarge, "%s is over the limit of %d MiB", what, limit>>20)
}

// Winsock's numbers for "too many open sockets", "address in use" and "no buffer space".
const (
	wsaEMFILE     = syscall.Errno(10024)
	wsaEADDRINUSE = syscall.Errno(10048)
	wsaENOBUFS    = syscall.Errno(10055)
)

// dialFailure tells the client's own limits from a server that cannot be reached.
func dialFailure(err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	if strings.Contains(err.Error(), syscall.EMFILE.Error()) { // the resolver keeps only the text
		errno = syscall.EMFILE
	}
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, wsaEMFILE:
		return Fail(record.ClientLimit,
			"the client ran out of file descriptors; raise its hard limit (ulimit -Hn) or lower the load: %w", err)
	case syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, wsaEADDRINUSE, wsaENOBUFS:
		return Fail(record.ClientLimit, "the client has no local port or address left; widen its port range or lower the load: %w", err)
	}
	return Fail(record.Refused, "cannot connect: %w", err)
}

// ClientLimited reports whether err comes of this machine's running out of descriptors or ports.
func ClientLimited(err error) bool {
	return Kind(err) == record.ClientLimit || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Package gotool knows how the go command runs test binaries.
package gotool

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
)

// Flag returns the value of a flag of package testing, or "" outside a test binary.
func Flag(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

var workDirName = regexp.MustCompile(`^go-build\d+$`)

// WorkDir returns the directory that the binaries of one go test call share,
// or "" if this program was not started by go test.
func WorkDir() string {
	binary, err := os.Executable()
	if dir := filepath.Dir(filepath.Dir(binary)); err == nil && testing.Testing() && workDirName.MatchString(filepath.Base(dir)) {
		return dir
	}
	return ""
}

// claimed reports whether this binary is the first of its go test call to ask.
var claimed = sync.OnceValue(func() bool {
	dir := WorkDir()
	// Any other error runs the suites, since twice is better than never.
	return dir == "" || !errors.Is(os.Mkdir(filepath.Join(dir, "slobench-claim"), 0o700), fs.ErrExist)
})

// Once runs a suite, unless another package of the same go test call runs the suites.
//
// The entry points stand both at the module's root and in suites, and
// "go test ./..." starts the two side by side. One claim covers them all, so
// that two suites never load a server at the same time.
func Once[T testing.TB](tb T, suite func(T)) {
	tb.Helper()
	if !claimed() {
		tb.Skip("another package of this go test call runs the suites")
	}
	suite(tb)
}

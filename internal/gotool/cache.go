package gotool

import (
	"flag"
	"os"
	"sync"
)

// The go command learns a test's inputs from the file that this flag names.
const logFlag = "test.testlogfile"

var inputLog = sync.OnceValue(func() string {
	if !flag.Parsed() {
		flag.Parse()
	}
	return Flag(logFlag)
})

// Cacheable reports whether the go command meant to cache this run, which it does only in package list mode.
func Cacheable() bool { return inputLog() != "" }

// DefeatCache keeps the go command from caching this run. It cannot see that a
// server has changed, so it would replay an old pass. Without a log of the
// inputs it stores nothing. This works from TestMain and from inside a test.
func DefeatCache() {
	if Cacheable() {
		_ = flag.Set(logFlag, "") // the flag exists and takes any text
		_ = os.Remove(inputLog()) // if it is open and this fails, it is left unflushed, which does as well
	}
}

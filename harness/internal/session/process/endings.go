package process

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/report/junit"
)

// An Ending is how one test ended.
type Ending struct {
	junit.Test
	Summarized bool // its run has printed a summary
}

// Ended keeps how a test ended. A repetition that continues a run takes the place of the one before it.
func Ended(e Ending) {
	shared.Lock()
	defer shared.Unlock()
	i := slices.IndexFunc(shared.endings, func(was Ending) bool { return was == e || e.Run != nil && was.Run == e.Run })
	if i < 0 {
		shared.endings = append(shared.endings, e)
	} else {
		shared.endings[i] = e
	}
}

// Endings returns how each test has ended so far.
func Endings() []Ending {
	shared.Lock()
	defer shared.Unlock()
	return slices.Clone(shared.endings)
}

// Tests returns the same for a JUnit file.
func Tests() (tests []junit.Test) {
	for _, e := range Endings() {
		tests = append(tests, e.Test)
	}
	return tests
}

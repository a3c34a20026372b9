package messagetest

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"gotest.tools/v3/golden"
)

// spy notes a failure, and keeps it from the test.
type spy struct {
	testing.TB
	failed bool
}

func (s *spy) Errorf(string, ...any) { s.failed = true }

func TestAssert(t *testing.T) {
	const about, message = "(too many) 12 … --rates", "--rates has 12 rates"
	Assert(t, errors.New(message), about)
	Assert(t, "cannot read "+t.TempDir()+"/f from 127.0.0.1:41234", "/f", "an input")
	for about, message := range map[string]string{"(missing) 12": "--rates has too many", "(part of a number) 2": message} {
		s := &spy{TB: t}
		Assert(s, message, about)
		assert.True(t, s.failed, "an update does not excuse %s", about)
	}
	if golden.FlagUpdate() {
		return // the faults below must not be written down
	}
	for name, row := range map[string]struct {
		message any
		about   string
	}{
		"no error":             {nil, about},
		"other words":          {"--rates holds 12 rates", about},
		"only its start":       {"--rates has 12", about},
		"that of another case": {message, "(too few) 12 … --rates"},
	} {
		s := &spy{TB: t}
		Assert(s, row.message, row.about)
		assert.True(t, s.failed, name)
	}
}

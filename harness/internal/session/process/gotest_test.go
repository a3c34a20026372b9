package process

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPatternsMatchAsInGoTest(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"", "TestSweep/a/rate=1", true},
		{"Sweep", "TestSweep/a/rate=1", true},
		{"Sweep/b", "TestSweep/a/rate=1", false},
		{"Sweep//rate=1", "TestSweep/a/rate=16", true},
		{"Sweep/(b|a)/rate=1$", "TestSweep/a/rate=16", false},
		{"Sweep/b|Smoke", "TestSmoke/concurrency=1", true},
		{"Sweep/[/a]", "TestSweep/a", true},
		{"Sweep/a/rate=1", "TestSweep/a", true},
	} {
		assert.Equal(t, tc.want, matches(tc.pattern, tc.name, true), "%s on %s", tc.pattern, tc.name)
	}
	assert.False(t, matches("Sweep/a/rate=1", "TestSweep/a", false), "-skip takes only whole matches")
}

package benchfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConditionsSurviveAFileAndAreNoConfig(t *testing.T) {
	const odd = "a b=c 100%\nBenchmarkX 1 1 ns/op"
	f := File{Results: []Result{{Name: "S/c=1-8", Values: []Value{{1, TPOTP50}}}}}
	f.Record(Setup, "S", Pair{"gpu info", odd}, Pair{"route", "/b"}, Pair{"unknown", ""})
	f.Record(Setup, "S", Pair{"route", "/a"})
	f.Record(Setup, "S/c=2", Pair{"route", "/other"})
	f.Record(Sent, "Sweep", Pair{"seed", "1"})
	var b strings.Builder
	require.NoError(t, Write(&b, f))
	read, err := parse("f", []byte(b.String()))
	require.NoError(t, err)
	require.Len(t, read.Results, 1)
	assert.Empty(t, read.Config)
	assert.Equal(t, map[string][]string{"gpu info": {odd}, "route": {"/a", "/b"}}, read.Recorded(Setup, read.Results[0]))
	assert.Empty(t, read.Recorded(Sent, read.Results[0]))
}

package benchfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFilesOfBothReleasesSayWhereTheirFormulasDiffer(t *testing.T) {
	read := func(text string) File {
		path := filepath.Join(t.TempDir(), FileName)
		require.NoError(t, os.WriteFile(path, []byte("endpoint: live\n"+text), 0o600))
		f, err := Read(path)
		require.NoError(t, err)
		return f
	}
	first := read("BenchmarkServing 1 0.1 ttft-p50-sec 0.00935 tpot-p50-sec 1 slo-pass-ratio\n")
	agreeing := read("# definitions: 2\nBenchmarkServing 1 0.011 tpot-p50-sec\n")
	differing := read("# definitions: 2\nBenchmarkServing 1 0.011 tpot-p50-sec 0.00935 v1-tpot-p50-sec\n")

	assert.Equal(t, []Value{{0.011, TPOTP50}}, differing.Results[0].Values)
	assert.False(t, first.OutdatedBeside([]File{first, agreeing}))
	assert.False(t, agreeing.OutdatedBeside([]File{agreeing, differing}))
	assert.True(t, first.OutdatedBeside([]File{first, differing}))
	assert.Equal(t, []Value{{0.1, TTFTP50}}, first.WithoutTPOT().Results[0].Values)
}

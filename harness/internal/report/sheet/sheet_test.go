package sheet_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/sheet"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
)

var update = flag.Bool("update", false, "write the golden files again")

func pinned(t *testing.T) (s sheet.Selection) {
	const runs = "../../../../e2e/testdata/released/56bdb89/runs"
	for _, name := range []string{"mix", "embeddings", "server-timings", "failed", "interrupted", "invalid"} {
		source, err := result.Open(filepath.Join(runs, name))
		require.NoError(t, err)
		source.Path = name
		s.Sources = append(s.Sources, source)
	}
	for _, name := range []string{"sweep", "invalid"} {
		swept, err := surface.Read(filepath.Join(runs, name))
		require.NoError(t, err)
		swept.Path = filepath.Join(name, surface.FileName)
		s.Sources = append(s.Sources, swept.Source)
	}
	return s
}

func TestTablesOfReleasedRuns(t *testing.T) {
	for name, write := range map[string]func(io.Writer, sheet.Selection) error{"loads": sheet.Loads, "classes": sheet.Classes} {
		var got strings.Builder
		require.NoError(t, write(&got, pinned(t)))
		path := filepath.Join("testdata", name+".csv")
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o666))
		}
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got.String(), name)
	}
}

func TestAFailingWriterIsReported(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	for _, write := range []func(io.Writer, sheet.Selection) error{sheet.Loads, sheet.Classes, sheet.Requests} {
		assert.ErrorIs(t, write(w, pinned(t)), io.ErrClosedPipe)
	}
}

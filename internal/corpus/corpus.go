// Package corpus lets tests read real files that the project may not
// redistribute. CORPUS_DIR names the folder that holds them.
package corpus

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Path returns the place of a file or folder in the corpus. It skips the test
// if there is no corpus, and fails it if the corpus lacks that name.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("CORPUS_DIR")
	if dir == "" {
		tb.Skip("CORPUS_DIR is unset: this test reads real files that are not in the repository")
	}
	path := filepath.Join(dir, filepath.FromSlash(name))
	_, err := os.Stat(path)
	require.NoError(tb, err)
	return path
}

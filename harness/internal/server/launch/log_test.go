package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

func TestSecretsAreFoundAcrossReads(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 70_000)
	for name, c := range map[string]struct {
		chunks []string
		want   string
	}{
		"split in a line":         {[]string{"key hun", "ter2! ok\n"}, "key [redacted] ok\n"},
		"split in a huge line":    {[]string{long + "hun", "ter2!\n"}, long + "[redacted]\n"},
		"after a progress bar":    {[]string{"10%\r20%\rhunter", "2!\n"}, "10%\r20%\r[redacted]\n"},
		"secret of several lines": {[]string{"first-half\n", "second-half\n"}, "[redacted]\n[redacted]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "log")
			l, err := openLog(path, plain.Secrets{"hunter2!", "first-half\nsecond-half"})
			require.NoError(t, err)
			require.NoError(t, l.input.Close())
			<-l.done // from here on the test decides where reads end
			for _, chunk := range c.chunks {
				_, _ = l.Write([]byte(chunk))
			}
			require.NoError(t, l.close())
			stored, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, c.want, string(stored))
		})
	}
}

func TestLogThatCannotBeWrittenStillDrainsAndKeepsItsEnd(t *testing.T) {
	t.Parallel()
	l, err := openLog(filepath.Join(t.TempDir(), "log"), nil)
	require.NoError(t, err)
	require.NoError(t, l.file.Close())
	for i := range 2000 {
		fmt.Fprintf(l.input, "%100d\n", i)
	}
	require.NoError(t, l.input.Close())
	<-l.done
	failed, ok := errors.AsType[*fs.PathError](l.close())
	require.True(t, ok)
	assert.Equal(t, &fs.PathError{Op: "write", Path: l.file.Name(), Err: fs.ErrClosed}, failed)
	lines := strings.Split(l.ending(), "\n")
	require.Len(t, lines, 21)
	assert.Equal(t, "1999", strings.TrimSpace(lines[20]))
}

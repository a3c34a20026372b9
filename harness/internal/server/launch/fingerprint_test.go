//go:build unix

package launch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFingerprintsFollowTheFilesThatACommandNames(t *testing.T) {
	for name, tc := range map[string]struct {
		command []string
		file    string
		counts  bool
	}{
		"the program":             {[]string{"bin/serve"}, "bin/serve", true},
		"behind a wrapper":        {[]string{"env", "CUDA_VISIBLE_DEVICES=0", "serve"}, "bin/serve", true},
		"a script behind a flag":  {[]string{"python3", "-u", "server.py"}, "server.py", true},
		"after cd":                {[]string{"sh", "-c", "cd other && ./serve {port}"}, "other/serve", true},
		"on the script's PATH":    {[]string{"sh", "-c", "PATH=other:$PATH serve"}, "other/serve", true},
		"a path with a space":     {[]string{"sh", "my server.sh"}, "my server.sh", true},
		"the same, in a script":   {[]string{"sh", "-c", `A=1 sh "my server.sh"`}, "my server.sh", true},
		"a config":                {[]string{"serve", "--config=server.yaml"}, "server.yaml", true},
		"a program after a token": {[]string{"env", "HF_TOKEN=", "serve"}, "bin/serve", true},
		"a file of keys":          {[]string{"serve", "--api-key-file", "keys"}, "keys", false},
		"the same, with =":        {[]string{"sh", "-c", "serve --api-key-file=keys"}, "keys", false},
		"a file that is unnamed":  {[]string{"serve"}, "other/serve", false},
	} {
		t.Run(name, func(t *testing.T) {
			spec := Spec{Command: tc.command, Dir: t.TempDir(), Env: []string{"PATH=bin"}}
			write := func(content string) {
				path := filepath.Join(spec.Dir, tc.file)
				mode := os.FileMode(0o600)
				if filepath.Base(path) == "serve" {
					mode = 0o700
				}
				require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
				require.NoError(t, os.WriteFile(path, []byte(content), mode))
			}
			write("old")
			before := spec.Fingerprints()
			write("old")
			assert.Equal(t, before, spec.Fingerprints())
			write("new")
			assert.Equal(t, tc.counts, !assert.ObjectsAreEqual(before, spec.Fingerprints()))
		})
	}
}

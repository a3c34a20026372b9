package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// mostHashed bounds what is read of one file, in case the first argument is a model.
const mostHashed = 256 << 20

// Fingerprint returns a hash of the files that the command runs: its program, a script in its first argument, and any
// other argument that is an executable file. The remaining arguments may name files that the server writes.
func (spec Spec) Fingerprint() string {
	sum := sha256.New()
	for i, path := range spec.Command {
		if i == 0 {
			path = spec.locate(path)
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(spec.Dir, path)
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || i > 1 && info.Mode()&0o111 == 0 {
			continue
		}
		if file, err := os.Open(path); err == nil {
			_, _ = io.CopyN(sum, file, mostHashed) // a shorter file ends it early
			file.Close()
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// locate returns the file that runs as a program, or "". Starting it says why there is none.
func (spec Spec) locate(program string) string {
	path, _ := spec.find(program)
	if filepath.Base(path) == path {
		path, _ = exec.LookPath(path)
	}
	return path
}

package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func (spec Spec) command(port string) (*exec.Cmd, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("the command is empty")
	}
	words, env := withPort(spec.Command, port), withPort(spec.Env, port)
	program, err := spec.find(words[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, words[1:]...)
	cmd.Dir = spec.Dir
	inherited := slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLOBENCH_") })
	cmd.Env = append(inherited, env...)
	return cmd, nil
}

func withPort(texts []string, port string) []string {
	filled := make([]string, len(texts))
	for i, text := range texts {
		filled[i] = strings.ReplaceAll(text, "{port}", port)
	}
	return filled
}

// find looks for a program on the PATH that the spec sets, if it sets one.
// Otherwise two configs with a virtual environment each would run the same program.
func (spec Spec) find(program string) (string, error) {
	setting := ""
	for _, entry := range spec.Env {
		if strings.HasPrefix(entry, "PATH=") {
			setting = entry // the last is the one that the server gets
		}
	}
	if setting == "" || filepath.Base(program) != program {
		return program, nil
	}
	for _, dir := range filepath.SplitList(strings.TrimPrefix(setting, "PATH=")) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(spec.Dir, dir)
		}
		if path, err := exec.LookPath(dir + string(os.PathSeparator) + program); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%q is not in %s", program, setting)
}

// mostHashed bounds what is read of one file, in case the first argument is a model.
const mostHashed = 256 << 20

// Fingerprint returns a hash of the files that the command runs: its program, a script in its first argument, and any
// other argument that is an executable file. The remaining arguments may name files that the server writes.
func (spec Spec) Fingerprint() string {
	sum := sha256.New()
	for i, path := range spec.Command {
		if i == 0 {
			path, _ = spec.find(path) // starting it says why there is none
		}
		if i == 0 && filepath.Base(path) == path {
			path, _ = exec.LookPath(path)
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

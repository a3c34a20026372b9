package launch

import (
	"cmp"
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
	"unicode"

	"github.com/slobench/slobench/harness/internal/text/plain"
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
	return plain.Each(texts, func(text string) string { return strings.ReplaceAll(text, "{port}", port) })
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

// Fingerprint returns a hash of the files that the command runs, also within a shell script: each program, and a script that follows one.
// Its other words may name files that the server writes.
func (spec Spec) Fingerprint() string {
	sum, afterProgram := sha256.New(), false
	for i, argument := range spec.Command {
		words := []string{argument}
		if i > 0 && strings.HasPrefix(spec.Command[i-1], "-") && strings.HasSuffix(spec.Command[i-1], "c") { // as in sh -ec
			words = strings.FieldsFunc(argument, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;&|()"'`, r) })
		}
		for _, path := range words {
			if i == 0 || len(words) > 1 {
				path = cmp.Or(spec.locate(path), path)
			}
			if !filepath.IsAbs(path) {
				path = filepath.Join(spec.Dir, path)
			}
			info, err := os.Stat(path)
			isFile := err == nil && info.Mode().IsRegular()
			isProgram := isFile && (i == 0 || info.Mode()&0o111 != 0)
			if isProgram || isFile && afterProgram {
				hashFile(sum, path)
			}
			afterProgram = isProgram
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func hashFile(sum io.Writer, path string) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.CopyN(sum, file, mostHashed) // a shorter file ends it early
	}
}

// locate returns the file that runs as a program, or "" if there is none.
func (spec Spec) locate(program string) string {
	path, _ := spec.find(program)
	if filepath.Base(path) == path {
		path, _ = exec.LookPath(path)
	}
	return path
}

package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
)

// mostHashed bounds what is read of one file, which may be a model.
const mostHashed = 64 << 20

// pathWord matches what may be a path within an argument: quoted text, or what lies between a shell's spaces and operators.
var pathWord = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s;&|()<>=:"']+`)

// Fingerprints returns a hash of each file that the command names, such as a program, a script, a config or a model.
// It looks on PATH, and in each directory that the command has named before, as after cd. It leaves out files of secrets.
func (spec Spec) Fingerprints() (hashes []string) {
	dirs, previous := []string{spec.Dir}, ""
	for _, argument := range spec.Command {
		for _, word := range plain.AppendNew([]string{argument}, pathWord.FindAllString(argument, -1)...) {
			word = strings.Trim(word, `"'`)
			holdsSecret := secret.IsName(strings.TrimRight(strings.TrimSuffix(strings.ToLower(previous), "file"), "-_"))
			previous = word
			for _, path := range spec.places(word, dirs) {
				switch info, err := os.Stat(path); {
				case err != nil:
				case info.IsDir():
					dirs = plain.AppendNew(dirs, path)
				case info.Mode().IsRegular() && (!holdsSecret || info.Mode()&0o111 != 0):
					hashes = plain.AppendNew(hashes, hashFile(word, path))
				}
			}
		}
	}
	return hashes
}

// places returns where the file that a word names may be.
func (spec Spec) places(word string, dirs []string) []string {
	if filepath.IsAbs(word) {
		return []string{word}
	}
	paths := plain.Each(dirs, func(dir string) string { return filepath.Join(dir, word) })
	if filepath.Base(word) != word {
		return paths
	}
	program, _ := spec.find(word)
	program, _ = exec.LookPath(program)
	return append(paths, program)
}

func hashFile(word, path string) string {
	sum := sha256.New()
	sum.Write([]byte(word))
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.CopyN(sum, file, mostHashed) // a shorter file ends it early
	}
	return hex.EncodeToString(sum.Sum(nil))
}

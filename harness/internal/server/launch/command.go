package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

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

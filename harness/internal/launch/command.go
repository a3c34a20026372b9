package launch

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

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
	i := slices.IndexFunc(spec.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	if i < 0 || filepath.Base(program) != program {
		return program, nil
	}
	for _, dir := range filepath.SplitList(strings.TrimPrefix(spec.Env[i], "PATH=")) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(spec.Dir, dir)
		}
		if path, err := exec.LookPath(dir + string(os.PathSeparator) + program); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%q is not in %s", program, spec.Env[i])
}

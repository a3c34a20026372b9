// Package livetest starts real inference servers on loopback, for tests.
//
// A test that needs another program is named TestLive*. It runs only when
// LIVE_TESTS=1, and then a missing program fails it, so that CI cannot pass
// by skipping. Otherwise it skips, and says how to install the program.
package livetest

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slobench/slobench/fixtures"
)

// ModelName is the name under which the servers offer their model.
const ModelName = "tiny"

// Options configure a server. The zero value serves the zero [fixtures.Model].
type Options struct {
	Model fixtures.Model
	Args  []string // further arguments; they override the defaults
	Env   []string // further variables, as NAME=value; they override the defaults
}

// Program returns the path of a program on PATH.
// It skips the test unless LIVE_TESTS=1, and fails it if the program is missing.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	if os.Getenv("LIVE_TESTS") != "1" {
		tb.Skipf("this test runs %s: %s, and set LIVE_TESTS=1", name, installHint(name))
	}
	path, err := exec.LookPath(name)
	if err != nil {
		tb.Fatalf("LIVE_TESTS=1, but %s is not on PATH: %s", name, installHint(name))
	}
	return path
}

func installHint(program string) string {
	switch program {
	case "micromamba":
		return "install it as https://mamba.readthedocs.io describes"
	case "chromium":
		return "install it with `apt-get install chromium`"
	case "srun", "sinfo", "scancel", "slurmd", "slurmctld", "munged":
		return "install it with `apt-get install slurmctld slurmd slurm-client munge`"
	}
	packages := map[string]string{
		"llama-server":   "llama.cpp",
		"llama-bench":    "llama.cpp",
		"ollama":         "ollama",
		"etcd":           "etcd",
		"kube-apiserver": "kubernetes-server",
		"kubectl":        "kubernetes-client",
	}
	return "install it with `micromamba create -y -p DIR -c conda-forge " +
		cmp.Or(packages[program], program) + "`, put DIR/bin on PATH"
}

// Model writes m to a file that lasts as long as the test, and returns its path.
func Model(tb testing.TB, m fixtures.Model) string {
	tb.Helper()
	return write(tb, fixtures.WriteModel, m)
}

// Projector is like [Model] for m's image encoder, which llama-server takes with --mmproj.
func Projector(tb testing.TB, m fixtures.Model) string {
	tb.Helper()
	return write(tb, fixtures.WriteProjector, m)
}

func write(tb testing.TB, content func(io.Writer, fixtures.Model) error, m fixtures.Model) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), ModelName+".gguf")
	f, err := os.Create(path)
	if err == nil {
		err = errors.Join(content(f, m), f.Close())
	}
	if err != nil {
		tb.Fatalf("writing the model: %v", err)
	}
	return path
}

// LlamaServer starts llama.cpp's server and returns its URL once it is ready.
// It has one thread, four slots of 8,192 tokens, metrics, and its prompt cache
// on. It is stopped when the test ends.
func LlamaServer(tb testing.TB, o Options) string {
	tb.Helper()
	program := Program(tb, "llama-server")
	port := freePort(tb)
	args := append([]string{
		"--model", Model(tb, o.Model), "--alias", ModelName, "--host", loopback, "--port", port,
		"--ctx-size", "32768", "--parallel", "4", "--threads", "1", "--metrics", "--offline",
	}, o.Args...)
	cmd := exec.Command(program, args...)
	cmd.Env = append(environment(tb), o.Env...)
	url := "http://" + loopback + ":" + port
	serve(tb, cmd, url+"/health")
	return url
}

// Ollama starts Ollama with one thread and returns its URL once it has the
// model, which it loads on the first request. It is stopped when the test ends.
func Ollama(tb testing.TB, o Options) string {
	tb.Helper()
	program := Program(tb, "ollama")
	host := loopback + ":" + freePort(tb)
	env := append(environment(tb), "OLLAMA_HOST="+host, "OLLAMA_NO_CLOUD=1", "OLLAMA_MODELS="+tb.TempDir())
	env = append(env, o.Env...)
	cmd := exec.Command(program, append([]string{"serve"}, o.Args...)...)
	cmd.Env = env
	url := "http://" + host
	serve(tb, cmd, url)

	dir := filepath.Dir(Model(tb, o.Model))
	modelfile := "FROM ./" + ModelName + ".gguf\nPARAMETER num_thread 1\n"
	if err := os.WriteFile(filepath.Join(dir, "Modelfile"), []byte(modelfile), 0o600); err != nil {
		tb.Fatal(err)
	}
	create := exec.CommandContext(tb.Context(), program, "create", ModelName, "-f", "Modelfile")
	create.Dir, create.Env = dir, env
	if out, err := create.CombinedOutput(); err != nil {
		tb.Fatalf("ollama create: %v\n%s", err, out)
	}
	return url
}

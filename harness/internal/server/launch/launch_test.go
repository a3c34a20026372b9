//go:build unix

package launch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/internal/child"
	"github.com/slobench/slobench/internal/messagetest"
)

func start(t *testing.T, spec Spec) *Server {
	t.Helper()
	s, err := Start(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.StopFast()) })
	return s
}

func TestStopIsGracefulAndLogsAreAppendedWithoutSecrets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "logs", "server.log")
	for range 2 {
		s := start(t, Spec{Command: helper("server", "{port}", "", "hunter2!", "$HOME;*"), LogPath: path,
			Secrets: plain.Secrets{"hunter2!"}})
		assert.NoError(t, s.Err())
		require.NoError(t, s.Stop())
		<-s.Exited()
		assert.NoError(t, s.Err(), "a server that was stopped has not failed")
		assert.Zero(t, child.Status(t.Context(), s.URL+"/health"))
	}
	log, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("started with [[redacted] $HOME;*]\nbye", 2), string(log))
}

func TestEnvironment(t *testing.T) {
	t.Setenv("SLOBENCH_API_KEY", "hunter2!")
	t.Setenv("INHERITED", "yes")
	t.Setenv("REPLACED", "old")
	dir := t.TempDir()
	s := start(t, Spec{Command: helper("server", "{port}", ""), Env: []string{"HOST=127.0.0.1:{port}", "REPLACED=new"}, Dir: dir})
	response, err := http.Get(s.URL + "/env")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	env := strings.Split(string(body), "\n")
	for _, entry := range []string{"INHERITED=yes", "REPLACED=new", "PWD=" + dir, "HOST=" + strings.TrimPrefix(s.URL, "http://")} {
		assert.True(t, slices.Contains(env, entry), entry) // not assert.Contains, which would print the whole environment
	}
	assert.False(t, strings.Contains(string(body), "hunter2!"), "the key was inherited")
}

func TestProgramIsFoundOnTheSpecsOwnPath(t *testing.T) {
	t.Parallel()
	dir, command := t.TempDir(), helper("server", "{port}", "")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "venv"), 0o777))
	require.NoError(t, os.Symlink(command[0], filepath.Join(dir, "venv", "engine")))
	command[0] = "engine"
	s := start(t, Spec{Command: command, Env: []string{"PATH=missing:venv"}, Dir: dir})
	assert.Equal(t, http.StatusOK, child.Status(t.Context(), s.URL+"/health"))
}

// Env may be built as append(os.Environ(), "PATH=..."), and the server then sees only the last.
func TestProgramIsFoundOnTheLastOfSeveralPaths(t *testing.T) {
	t.Parallel()
	inherited, own := t.TempDir(), t.TempDir()
	for _, dir := range []string{inherited, own} {
		require.NoError(t, os.Symlink(helper("server")[0], filepath.Join(dir, "engine")))
	}
	cmd, err := Spec{Command: []string{"engine"}, Env: []string{"PATH=" + inherited, "PATH=" + own}}.command("1")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(own, "engine"), cmd.Path)
	assert.True(t, slices.Contains(cmd.Environ(), "PATH="+own))
}

func TestWillNotStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec Spec
		want string
	}{
		"no command":      {Spec{}, ""},
		"not on its path": {Spec{Command: []string{"sh"}, Env: []string{"PATH=/nowhere"}}, `"sh" … /nowhere`},
		"exits at once": {
			Spec{Command: helper("fail", "\x1b[31mbad key\x1b[0m hunter2!", "\x1b[2Jno GPU"), Secrets: plain.Secrets{"hunter2!"}},
			"exit status 3 … \n  bad key [redacted]\n  \\u001b[2Jno GPU",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Start(t.Context(), c.spec)
			messagetest.Assert(t, err, c.want)
		})
	}
	_, err := Start(t.Context(), Spec{Command: []string{"no-such-engine"}})
	assert.ErrorContains(t, err, `"no-such-engine": `+exec.ErrNotFound.Error())

	_, err = Start(t.Context(), Spec{Command: helper("fail"), LogPath: filepath.Join(os.DevNull, "log")})
	unopened, ok := errors.AsType[*fs.PathError](err)
	require.True(t, ok, err)
	assert.Contains(t, unopened.Path, os.DevNull)
}

func TestStartTimeout(t *testing.T) {
	t.Parallel()
	_, err := Start(t.Context(), Spec{Command: helper("server", "{port}", ""), ReadyPath: "/loading", StartTimeout: 100 * time.Millisecond})
	assert.Regexp(t, `start_timeout\D+100ms`, err)
}

func TestTimeoutNamesTheLastAnswer(t *testing.T) {
	t.Parallel()
	s := start(t, Spec{Command: helper("server", "{port}", "")})
	for limit := 50 * time.Millisecond; limit < patience; limit *= 2 { // until one probe fits, however slow the machine
		err := s.AwaitReady(t.Context(), s.URL, "/loading", limit)
		if regexp.MustCompile(`/loading\D+503 Service Unavailable$`).MatchString(err.Error()) {
			return
		}
	}
	t.Fatal("the status was never reported")
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := Start(ctx, Spec{Command: helper("server", "{port}", w.address()), ReadyPath: "/loading"})
		result <- err
	}()
	w.awaitBoth(t)
	cancel()
	assert.ErrorIs(t, <-result, context.Canceled)
	w.requireGone(t)
}

func TestDiesLater(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	s := start(t, Spec{Command: helper("server", "{port}", w.address())})
	child.Status(t.Context(), s.URL+"/die")
	<-s.Exited()
	assert.ErrorContains(t, s.Err(), "exit status 7")
	assert.ErrorContains(t, s.Err(), "out of memory")
	w.requireGone(t)
}

func TestStopFastKillsWhatIgnoresTheRequest(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	s := start(t, Spec{Command: helper("server", "{port}", w.address())})
	patient := make(chan error)
	go func() { patient <- s.Stop() }()
	require.NoError(t, s.StopFast())
	assert.NoError(t, <-patient)
	w.requireGone(t)
}

func TestNothingOutlivesTheHarness(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal syscall.Signal // to the harness's whole group, as a terminal sends it; 0 makes it panic
		want   string
	}{
		"kill -9": {syscall.SIGKILL, "signal: killed"},
		"SIGTERM": {syscall.SIGTERM, "signal: terminated"},
		"Ctrl-C":  {syscall.SIGINT, "exit status 0"},
		"panic":   {0, "exit status 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWitness(t)
			words := helper("harness", w.address())
			harness := exec.CommandContext(t.Context(), words[0], words[1:]...)
			harness.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			in, err := harness.StdinPipe()
			require.NoError(t, err)
			out, err := harness.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, harness.Start())
			url, err := bufio.NewReader(out).ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, child.Status(t.Context(), strings.TrimSpace(url)+"/health"))

			if c.signal == 0 {
				require.NoError(t, in.Close())
			} else {
				require.NoError(t, syscall.Kill(-harness.Process.Pid, c.signal))
			}
			_ = harness.Wait() // the state is checked instead
			assert.Equal(t, c.want, harness.ProcessState.String())
			w.requireGone(t)
		})
	}
}

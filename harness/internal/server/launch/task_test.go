//go:build unix

package launch

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/child"
)

func TestAKilledServerHasNoLastWordAndStartsAgainOnItsPort(t *testing.T) {
	t.Parallel()
	spec := Spec{Command: helper("server", "{port}", ""), LogPath: filepath.Join(t.TempDir(), "log")}
	first := start(t, spec)
	assert.Positive(t, first.PID())
	require.NoError(t, first.Kill())
	assert.NoError(t, first.Err())
	assert.Zero(t, first.PID())
	log, err := os.ReadFile(spec.LogPath)
	require.NoError(t, err)
	assert.Equal(t, "started with []\n", string(log))
	spec.Port = strings.TrimPrefix(first.URL, "http://127.0.0.1:")
	assert.Equal(t, first.URL, start(t, spec).URL)
}

func TestWhatATaskLeavesLivesUntilItIsStopped(t *testing.T) {
	t.Parallel()
	port, err := child.FreePort()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "log")
	task, err := Begin(t.Context(), Spec{Command: append([]string{"sh", "-c", `"$@" &`, "sh"}, helper("server", port, "")...), LogPath: path})
	require.NoError(t, err)
	defer func() { require.NoError(t, task.Stop()) }()
	require.NoError(t, task.Wait(t.Context()))
	require.Eventually(t, func() bool {
		return child.Status(t.Context(), "http://127.0.0.1:"+port+"/health") == http.StatusOK
	}, patience, 10*time.Millisecond)
	require.NoError(t, task.Stop())
	log, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "started with []\nbye", string(log))
}

func TestACancelledTaskLeavesNoProcess(t *testing.T) {
	t.Parallel()
	w := newWitness(t)
	task, err := Begin(t.Context(), Spec{Command: helper("server", "0", w.address())})
	require.NoError(t, err)
	w.awaitBoth(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, task.Wait(ctx), context.Canceled)
	w.requireGone(t)
}

func TestCheckProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "script"), nil, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o600))
	for program, runs := range map[string]bool{
		"sh": true, "./script": true, dir + "/script": true, "no-such-program": false, "./text": false, "./missing": false, "./": false,
	} {
		assert.Equal(t, runs, Spec{Command: []string{program}, Dir: dir}.CheckProgram() == nil, program)
	}
}

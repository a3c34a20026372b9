package memory

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const held = 64 << 20

// TestMain lets the test's program be a worker, which holds some memory and maps a file of that size until its input ends.
func TestMain(m *testing.M) {
	model, err := os.Open(os.Getenv("WORKER_MODEL"))
	if err != nil {
		os.Exit(m.Run())
	}
	own, _ := syscall.Mmap(-1, 0, held, syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_POPULATE)
	mapped, _ := syscall.Mmap(int(model.Fd()), 0, held, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_POPULATE)
	fmt.Println(len(own) + len(mapped))
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// startWorker starts a worker as the grandchild of a shell that has some name, and returns the process of that shell.
func startWorker(t *testing.T, shell string) int {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "model"), make([]byte, held), 0o600))
	require.NoError(t, os.Symlink("/bin/sh", filepath.Join(dir, shell)))
	cmd := exec.Command(filepath.Join(dir, shell), "-c", `("$0"; :); :`, os.Args[0])
	cmd.Env = append(os.Environ(), "WORKER_MODEL="+filepath.Join(dir, "model"))
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, in.Close())
		assert.NoError(t, cmd.Wait())
	})
	ready, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintln(2*held), ready)
	return cmd.Process.Pid
}

func TestATreeHasItsDescendantsAndNoMappedFile(t *testing.T) {
	root := startWorker(t, "sh")
	gauge := Tree(func() int { return root })
	for range 2 {
		r, err := gauge(t.Context())
		require.NoError(t, err)
		assert.InDelta(t, 1.4*held, r.Bytes, 0.4*held)
		assert.False(t, r.Restarted)
	}
	root = 0
	_, err := gauge(t.Context())
	require.Error(t, err, "the server is down")
	root = startWorker(t, "sh")
	r, err := gauge(t.Context())
	require.NoError(t, err)
	assert.True(t, r.Restarted)
}

func TestTheClientOfAContainerIsNotTheServer(t *testing.T) {
	root := startWorker(t, "docker")
	_, err := Tree(func() int { return root })(t.Context())
	assert.ErrorContains(t, err, "docker")
}

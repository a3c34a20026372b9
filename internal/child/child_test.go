//go:build unix

package child

import (
	"bufio"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStopFastLeavesNeitherTheGroupNorItsWatchdog(t *testing.T) {
	t.Parallel()
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; sleep 600 & echo started; wait")
	cmd.Stdout = input
	p, err := Start(t.Context(), cmd, input.Close)
	require.NoError(t, err)
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.True(t, p.group.alive())

	require.NoError(t, p.StopFast())
	assert.False(t, p.group.alive())
	assert.NotNil(t, p.group.watchdog.ProcessState, "the watchdog has been reaped")
	assert.ErrorIs(t, input.Close(), os.ErrClosed)
	assert.Nil(t, p.Died())
}

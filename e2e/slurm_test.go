package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// loopbackPorts returns n ports that are free, and differ.
func loopbackPorts(t *testing.T, n int) (ports []string) {
	t.Helper()
	for range n {
		ln, err := net.Listen("tcp", freeAddress(t))
		require.NoError(t, err)
		defer ln.Close()
		ports = append(ports, strconv.Itoa(ln.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// daemon runs a program until the test ends.
func daemon(t *testing.T, env []string, name string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), name+".log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), livetest.Program(t, name), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environ(env...), log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second // and then it is killed
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was told to end
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, text[max(0, len(text)-3000):])
		}
	})
}

const slurmConf = `ClusterName=slobench
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=CONTROLLER_PORT
SlurmdPort=NODE_PORT
SlurmUser=ACCOUNT
SlurmdUser=ACCOUNT
AuthInfo=socket=DIR/munge.socket
StateSaveLocation=DIR
SlurmdSpoolDir=DIR
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd.pid
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
`

// startSlurm starts a private cluster of one node, and returns the variable that leads to it.
func startSlurm(t *testing.T) []string {
	t.Helper()
	sinfo := livetest.Program(t, "sinfo")
	dir, err := os.MkdirTemp("", "slurm") // short, as it holds sockets
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	account, err := user.Current()
	require.NoError(t, err)
	ports := loopbackPorts(t, 2)
	in := func(name string) string { return filepath.Join(dir, name) }
	places := strings.NewReplacer("CONTROLLER_PORT", ports[0], "NODE_PORT", ports[1], "ACCOUNT", account.Username, "DIR", dir)
	for name, text := range map[string]string{
		"slurm.conf":  places.Replace(slurmConf),
		"cgroup.conf": "CgroupPlugin=cgroup/v1\n", // unused, and unlike v2 it asks nothing of systemd
		"munge.key":   rand.Text() + rand.Text(),
	} {
		require.NoError(t, os.WriteFile(in(name), []byte(text), 0o600))
	}
	require.NoError(t, os.Chmod(dir, 0o755)) // munged insists

	env := []string{"SLURM_CONF=" + in("slurm.conf")}
	daemon(t, nil, "munged", "--foreground", "--socket="+in("munge.socket"), "--key-file="+in("munge.key"),
		"--pid-file="+in("munged.pid"), "--seed-file="+in("munged.seed"))
	require.Eventually(t, func() bool { _, err := os.Stat(in("munge.socket")); return err == nil }, time.Minute, 20*time.Millisecond)
	daemon(t, env, "slurmctld", "-D")
	daemon(t, env, "slurmd", "-D", "-N", "localhost")
	require.Eventually(t, func() bool {
		cmd := exec.Command(sinfo, "--noheader", "--format=%T")
		cmd.Env = environ(env...)
		state, _ := cmd.Output() // it fails until the controller is up
		return string(state) == "idle\n"
	}, time.Minute, 200*time.Millisecond)
	return env
}

func TestLiveSlurm(t *testing.T) {
	srun := livetest.Program(t, "srun")
	cluster := startSlurm(t)
	start := func(t *testing.T, r *sharedRun, command ...string) *shardProcess {
		flags := []string{"--ntasks=3", "--kill-on-bad-exit=0", "--wait=0", "--time=5"}
		return startShardProcess(t, slices.Concat(cluster, r.env), srun, append(flags, command...)...)
	}

	t.Run("three tasks send the single-process schedule", func(t *testing.T) {
		r := newSharedRun(t)
		r.assertExits(t, 0, start(t, r, binary(t), "run", "Sweep"))
		r.assertSentAsAlone(t)
	})

	t.Run("killing one gives invalid", func(t *testing.T) {
		r := newSharedRun(t, longAndWatchful()...)
		pids := t.TempDir()
		step := start(t, r, "sh", "-c", `echo $$ > "$1/$SLURM_PROCID"; exec "$0" run Sweep`, binary(t), pids)
		r.awaitServed(t, 6)
		text, err := os.ReadFile(filepath.Join(pids, "1"))
		require.NoError(t, err)
		var pid int
		_, err = fmt.Sscan(string(text), &pid)
		require.NoError(t, err)
		task, err := os.FindProcess(pid)
		require.NoError(t, err)
		require.NoError(t, task.Kill())

		assert.NotZero(t, step.exit())
		r.assertLost(t, 1)
		assert.Regexp(t, ` 2 [^\d\n]+ 3: undecided`, step.output.String())
	})
}

package accuracy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A lab is the programs under test and the two cores that they run on.
type lab struct {
	slobench, floor        string
	clientCore, serverCore int
}

func newLab(b *testing.B) lab {
	var allowed unix.CPUSet
	require.NoError(b, unix.SchedGetaffinity(0, &allowed))
	if allowed.Count() < 2 {
		b.Skip("client and server need a core each")
	}
	var cores []int
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	dir := b.TempDir()
	out, err := exec.CommandContext(b.Context(), "go", "build", "-o", dir, "../../cmd/slobench", "./floor").CombinedOutput()
	require.NoError(b, err, "%s", out)
	return lab{dir + "/slobench", dir + "/floor", cores[0], cores[1]}
}

// command returns a command that sees no SLOBENCH_ variable or proxy of the user's.
func command(b *testing.B, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Dir = b.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasPrefix(name, "SLOBENCH_") || strings.HasSuffix(name, "_PROXY") || name == "OPENAI_API_KEY"
	})
	return cmd
}

// startOn starts cmd on one core. A child inherits the cores of the thread that starts it.
func startOn(b *testing.B, core int, cmd *exec.Cmd) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	one.Set(core)
	require.NoError(b, unix.SchedGetaffinity(0, &all))
	require.NoError(b, unix.SchedSetaffinity(0, &one))
	err := cmd.Start()
	require.NoError(b, unix.SchedSetaffinity(0, &all))
	require.NoError(b, err)
}

// cost is what a whole process used.
type cost struct {
	wall, cpu time.Duration
	memory    float64 // peak resident, in MB
}

// run runs a client to its end, which must be one of the given exit statuses.
// While it runs, watch is called now and then, unless it is nil.
func (l lab) run(b *testing.B, cmd *exec.Cmd, watch func(), statuses ...int) cost {
	var output bytes.Buffer
	cmd.Stderr = &output
	if cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	start := time.Now()
	startOn(b, l.clientCore, cmd)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	var c cost
	for tick := time.Tick(100 * time.Millisecond); c.wall == 0; {
		select {
		case <-tick:
			c.memory = max(c.memory, peakMemory(cmd.Process.Pid))
			if watch != nil {
				watch()
			}
		case <-ended:
			c.wall = time.Since(start)
		}
	}
	state := cmd.ProcessState
	require.Contains(b, statuses, state.ExitCode(), "%s:\n%s", cmd, &output)
	c.cpu = state.UserTime() + state.SystemTime()
	// The kernel's figure misses nothing, but starts from the peak of the parent.
	if peak := megabytes(float64(state.SysUsage().(*syscall.Rusage).Maxrss)); peak > peakMemory(os.Getpid()) {
		c.memory = peak
	}
	return c
}

func megabytes(kibibytes float64) float64 { return kibibytes * 1024 / 1e6 }

// peakMemory returns a process's peak so far in MB, or 0 once it has ended.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var peak float64
	_, _ = fmt.Sscan(after, &peak)
	return megabytes(peak)
}

// cpuSoFar returns the CPU time of a running process.
func cpuSoFar(b *testing.B, pid int) time.Duration {
	const scheduledTime = 2 // with the complement of the id, as clock_getcpuclockid(3) makes it
	var t unix.Timespec
	require.NoError(b, unix.ClockGettime(int32(^pid<<3|scheduledTime), &t))
	return time.Duration(t.Nano())
}

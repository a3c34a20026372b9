package livetest

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 5 * time.Minute
	logTailLines = 30
)

func freePort(tb testing.TB) string {
	tb.Helper()
	ln, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		tb.Fatalf("finding a free port: %v", err)
	}
	defer ln.Close()
	return strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)
}

// environment returns this process's variables with an empty home, and
// without the user's own settings for the servers.
func environment(tb testing.TB) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OLLAMA_") || strings.HasPrefix(v, "LLAMA_")
	})
	home := tb.TempDir()
	return append(env, "HOME="+home, "USERPROFILE="+home)
}

// serve starts cmd, waits until healthURL answers 200, and arranges for cmd
// and its children to end with the test.
func serve(tb testing.TB, cmd *exec.Cmd, healthURL string) {
	tb.Helper()
	name := filepath.Base(cmd.Path)
	log, err := os.Create(filepath.Join(tb.TempDir(), name+".log"))
	if err != nil {
		tb.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	ownGroup(cmd)
	if err := cmd.Start(); err != nil {
		tb.Fatalf("starting %s: %v", name, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(exited)
	}()
	tb.Cleanup(func() {
		killGroup(cmd.Process)
		<-exited
		if tb.Failed() {
			tb.Logf("the end of %s's log:\n%s", name, tail(log.Name()))
		}
	})

	deadline := time.After(startTimeout)
	for !healthy(healthURL) {
		select {
		case <-exited:
			tb.Fatalf("%s ended before it was ready: %v", name, cmd.ProcessState)
		case <-deadline:
			tb.Fatalf("%s was not ready after %v", name, startTimeout)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func healthy(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := slices.Collect(strings.Lines(string(text)))
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}

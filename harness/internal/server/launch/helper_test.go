//go:build unix

package launch

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/child"
)

// patience bounds every wait, so that a fault fails a test instead of hanging it.
const patience = time.Minute

func helper(role string, arguments ...string) []string {
	self, _ := os.Executable()
	return append([]string{self, "-test.run=^TestHelperProcess$", "--", role}, arguments...)
}

// TestHelperProcess is the body of the processes that the other tests start.
func TestHelperProcess(t *testing.T) {
	if len(os.Args) < 4 || os.Args[2] != "--" {
		t.Skip("runs only as a process of another test")
	}
	time.AfterFunc(2*patience, func() { syscall.Exit(99) })
	switch role, arguments := os.Args[3], os.Args[4:]; role {
	case "server":
		serve(t, arguments[0], arguments[1], arguments[2:])
	case "worker":
		signal.Ignore(syscall.SIGTERM)
		hold(t, arguments[0])
		fmt.Println("holding")
		select {}
	case "fail":
		fmt.Fprintln(os.Stderr, strings.Join(arguments, "\n"))
		syscall.Exit(3)
	case "harness":
		runHarness(t, arguments[0])
	}
}

// serve runs a server with a worker that ignores SIGTERM, if there is a witness for them to hold.
func serve(t *testing.T, port, witness string, traits []string) {
	if witness != "" {
		hold(t, witness)
		words := helper("worker", witness)
		worker := exec.Command(words[0], words[1:]...)
		out, err := worker.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, worker.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		require.NoError(t, err)
	}
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		<-terms
		if witness == "" {
			fmt.Print("bye") // no line end: the log must keep it all the same
			syscall.Exit(0)
		}
	}()
	fmt.Println("started with", traits)
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/loading", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	mux.HandleFunc("/env", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, strings.Join(os.Environ(), "\n")) })
	mux.HandleFunc("/die", func(http.ResponseWriter, *http.Request) {
		fmt.Println("out of memory")
		syscall.Exit(7)
	})
	t.Fatal(http.ListenAndServe("127.0.0.1:"+port, mux))
}

// runHarness starts a server, prints its URL, and panics on the first input or cleans up on Ctrl-C.
func runHarness(t *testing.T, witness string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := Start(ctx, Spec{Command: helper("server", "{port}", witness)})
	require.NoError(t, err)
	fmt.Println(s.URL)
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		panic("on purpose")
	}()
	<-ctx.Done()
	require.Equal(t, http.StatusOK, child.Status(context.Background(), s.URL+"/health"), "Ctrl-C must not reach the server")
	require.NoError(t, s.Stop())
}

// hold opens a connection that only the end of this process closes.
func hold(t *testing.T, address string) {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
}

// witness tells whether a server and its worker live, by the connections that they hold.
// Unlike a process id, a connection is neither reused nor kept by a zombie.
type witness struct {
	net.Listener
	held []net.Conn
}

func newWitness(t *testing.T) *witness {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return &witness{Listener: listener}
}

func (w *witness) address() string { return w.Addr().String() }

func (w *witness) awaitBoth(t *testing.T) {
	require.NoError(t, w.Listener.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	for len(w.held) < 2 {
		conn, err := w.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		w.held = append(w.held, conn)
	}
}

func (w *witness) requireGone(t *testing.T) {
	w.awaitBoth(t)
	for _, conn := range w.held {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
		_, err := conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, "a process is still there")
	}
}

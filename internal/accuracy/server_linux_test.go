package accuracy

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"iter"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// A server is "slobench sim" in a process of its own.
type server struct {
	url  string
	cert string // the file that a client must trust; empty without TLS
	cmd  *exec.Cmd
}

const truthFile = "truth.jsonl"

func (l lab) serve(b *testing.B, secure bool, flags ...string) *server {
	s := &server{cmd: command(b, l.slobench, append([]string{"sim", "--addr", "127.0.0.1:0"}, flags...)...)}
	if secure {
		s.cert = writeCertificate(b)
		s.cmd.Args = append(s.cmd.Args, "--tls-cert", s.cert, "--tls-key", s.cert)
	}
	s.cmd.Stderr = os.Stderr
	out, err := s.cmd.StdoutPipe()
	require.NoError(b, err)
	startOn(b, l.serverCore, s.cmd)
	b.Cleanup(func() { _ = s.cmd.Wait() }) // the end of the context has killed it
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(b, err)
	s.url = strings.TrimSpace(line)
	return s
}

// truth stops a server that was started with "--log", truthFile, and yields its log.
func (s *server) truth(b *testing.B) iter.Seq[sim.Entry] {
	require.NoError(b, s.cmd.Process.Signal(os.Interrupt))
	require.NoError(b, s.cmd.Wait())
	return jsonLines[sim.Entry](b, filepath.Join(s.cmd.Dir, truthFile))
}

func jsonLines[T any](b *testing.B, path string) iter.Seq[T] {
	return func(yield func(T) bool) {
		f, err := os.Open(path)
		require.NoError(b, err)
		defer f.Close()
		for in := json.NewDecoder(f); in.More(); {
			var line T
			require.NoError(b, in.Decode(&line))
			if !yield(line) {
				return
			}
		}
	}
}

func readJSON[T any](b *testing.B, path string) (value T) {
	data, err := os.ReadFile(path)
	require.NoError(b, err)
	require.NoError(b, json.Unmarshal(data, &value))
	return value
}

// writeCertificate returns a file with net/http's test certificate for loopback, and its key.
func writeCertificate(b *testing.B) string {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	cert := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(b, err)
	path := filepath.Join(b.TempDir(), "cert.pem")
	require.NoError(b, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return path
}

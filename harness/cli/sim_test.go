package cli

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// startSimCommand returns the command's first line, and a function that interrupts it.
func startSimCommand(t *testing.T, args ...string) (line string, stop func() error) {
	t.Helper()
	r, w := io.Pipe()
	cmd := simCommand()
	cmd.SetOut(w)
	cmd.SetErr(io.Discard)
	cmd.SilenceUsage = true
	cmd.SetArgs(append([]string{"--addr", "127.0.0.1:0"}, args...))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		defer w.Close()
		done <- cmd.ExecuteContext(ctx)
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = stop() })
	line, _ = bufio.NewReader(r).ReadString('\n') // empty if the command failed
	return strings.TrimSpace(line), stop
}

func TestSimCommandServesAndLogs(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "log.jsonl")
	require.NoError(t, os.WriteFile(log, []byte("an earlier run\n"), 0o600))
	url, stop := startSimCommand(t, "--model", "m", "--tpot", "1us", "--fault", "http_429:2:1", "--log", log)
	for _, status := range []int{200, 200, 429} {
		resp, err := http.Post(url+"/v1/completions", "application/json", strings.NewReader(`{"model":"m","prompt":"a"}`))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, status, resp.StatusCode)
	}
	_, stopSecond := startSimCommand(t, "--addr", strings.TrimPrefix(url, "http://"), "--log", log)
	require.ErrorContains(t, stopSecond(), strings.TrimPrefix(url, "http://"), "and the first one's log must survive")
	require.NoError(t, stop())

	data, err := os.ReadFile(log)
	require.NoError(t, err)
	var outcomes []sim.Outcome
	for line := range strings.Lines(string(data)) {
		var e sim.Entry
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		outcomes = append(outcomes, e.Outcome)
	}
	assert.Equal(t, []sim.Outcome{sim.Completed, sim.Completed, sim.Faulted}, outcomes)
}

func TestSimCommandServesTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	file := writeSimCertificate(t, lender.TLS.Certificates[0])
	line, stop := startSimCommand(t, "--tls-cert", file, "--tls-key", file, "--json")
	var printed struct{ URL string }
	require.NoError(t, json.Unmarshal([]byte(line), &printed))
	resp, err := lender.Client().Get(printed.URL + "/health")
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, http.StatusOK, resp.StatusCode)
	assert.NotNil(t, resp.TLS)
	assert.NoError(t, stop())
}

func writeSimCertificate(t *testing.T, cert tls.Certificate) string {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(t.TempDir(), "cert.pem")
	require.NoError(t, os.WriteFile(file, both, 0o600))
	return file
}

func TestSimCommandRefusals(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "no", "file")
	for want, args := range map[string][]string{
		"KIND[:EVERY[:AFTER[:AMOUNT]]]": {"--fault", "hang:often"},
		"http_500":                      {"--fault", "stall:1:0:soon"},
		"(tokens) stall":                {"--fault", "stall:1:0:4"},
		"(a delay) hang":                {"--fault", "hang:1:0:4s"},
		"-1s":                           {"--fault", "stall:1:0:-1s"},
		`"slow" … http_500`:             {"--fault", "slow"},
		"slots … max_seqs":              {"--slots", "4"},
		"missing [tls-key]":             {"--tls-cert", missing},
		"--tls-cert … --tls-key":        {"--tls-cert", missing, "--tls-key", missing},
		"--log":                         {"--log", missing},
	} {
		line, stop := startSimCommand(t, args...)
		assert.Empty(t, line)
		messagetest.Assert(t, stop(), want)
	}
}

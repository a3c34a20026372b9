package livetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const haproxyConfig = `global
  nbthread 1
  maxconn 200
  stats socket ipv4@%s level admin
defaults
  mode http
  timeout connect 1m
  timeout client 10m
  timeout server 10m
frontend gateway
  bind %s
  monitor-uri /gateway-ready
  default_backend fleet
backend fleet
%s
`

// HAProxy starts HAProxy before some servers, which it calls fleet/r0, fleet/r1 and so on, with some lines for their backend.
// It returns its URL and the address of its runtime API. It is stopped when the test ends.
func HAProxy(tb testing.TB, backend string, urls ...string) (url, api string) {
	tb.Helper()
	program, port := Program(tb, "haproxy"), freePort(tb)
	api = loopback + ":" + freePort(tb)
	var config strings.Builder
	fmt.Fprintf(&config, haproxyConfig, api, loopback+":"+port, backend)
	for i, replica := range urls {
		fmt.Fprintf(&config, "  server r%d %s\n", i, strings.TrimPrefix(replica, "http://"))
	}
	path := filepath.Join(tb.TempDir(), "haproxy.cfg")
	require.NoError(tb, os.WriteFile(path, []byte(config.String()), 0o600))
	return serve(tb, program, []string{"-db", "-f", path}, environment(tb), port, "/gateway-ready"), api
}

package livetest

import (
	_ "embed"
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
	path := file(tb, "haproxy.cfg", config.String())
	return serve(tb, program, []string{"-db", "-f", path}, environment(tb), port, "/gateway-ready"), api
}

// It is one process, so that it stays the user who may read the test's folders.
const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  scgi_temp_path scgi;
  uwsgi_temp_path uwsgi;
  server {
    listen %s;
    location /gateway-ready { return 200; }
    location / { proxy_pass %s; %s }
  }
}
`

// Nginx starts nginx before a server, with some directives for its location, and returns its URL. It is stopped when the test ends.
func Nginx(tb testing.TB, directives, url string) string {
	tb.Helper()
	program, port := Program(tb, "nginx"), freePort(tb)
	path := file(tb, "nginx.conf", fmt.Sprintf(nginxConfig, loopback+":"+port, url, directives))
	return serve(tb, program, []string{"-e", "stderr", "-p", filepath.Dir(path), "-c", path}, environment(tb), port, "/gateway-ready")
}

//go:embed fastapi_sso.py
var fastapiSSO string

// LiteLLM starts LiteLLM's proxy with a config's model_list and router_settings, and returns its URL. It is stopped when the test ends.
func LiteLLM(tb testing.TB, config string) string {
	tb.Helper()
	program, port := Program(tb, "litellm"), freePort(tb)
	path := file(tb, "litellm.yaml", config+"\nlitellm_settings: {telemetry: false, disable_hf_tokenizer_download: true}\n")
	// It gets none of the user's variables, which may name providers, a database or a licence, and it uses its own copy of all that it
	// would download. In any other mode it would also read a .env file.
	env := []string{
		"HOME=" + tb.TempDir(), "PYTHONPATH=" + filepath.Dir(file(tb, "fastapi_sso.py", fastapiSSO)), "LITELLM_MODE=PRODUCTION",
		"LITELLM_LOCAL_MODEL_COST_MAP=true", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=true", "LITELLM_LOCAL_BLOG_POSTS=true",
		"LITELLM_LOCAL_POLICY_TEMPLATES=true", "HF_HUB_OFFLINE=1",
	}
	args := []string{"--config", path, "--host", loopback, "--port", port, "--telemetry", "False"}
	return serve(tb, program, args, env, port, "/health/liveliness")
}

// file writes a file into a folder of its own, and returns its path.
func file(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

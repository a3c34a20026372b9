package dialect

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestEverySpellingOfAURLReachesTheServer(t *testing.T) {
	for url, route := range map[string]string{
		"server:8000":                             "/v1/completions",
		" http://server:8000/ ":                   "/v1/completions",
		"server:8000/v1":                          "/v1/completions",
		"http://server:8000/v1/":                  "/v1/completions",
		"http://server:8000/v1/completions":       "/v1/completions",
		"http://server:8000/v1/chat/completions/": "/v1/chat/completions",
		"server:8000/completion":                  "/completion",
		"server:8000/api/chat":                    "/api/chat",
	} {
		m := &mock{pages: map[string]string{"/metrics": "up 1"}}
		c := open(t, served(t, m, Options{URL: url}))
		requireOK(t, send(t, c, synthetic(1, 20, 2)))
		assert.Equal(t, []string{"http://server:8000", route}, []string{c.Server().URL, m.last().URL.Path}, url)
		metrics, err := c.Get(t.Context(), "/metrics")
		require.NoError(t, err)
		assert.Equal(t, "up 1", string(metrics))
	}
}

func TestAddressesBehindGateways(t *testing.T) {
	for url, want := range map[string]string{
		"http://host/team":                                "http://host/team/v1/chat/completions",
		"http://host/team/v1":                             "http://host/team/v1/chat/completions",
		"https://host/v1beta/openai/":                     "https://host/v1beta/openai/chat/completions",
		"https://host/d/x/chat/completions?api-version=1": "https://host/d/x/chat/completions?api-version=1",
		"[::1]:8000":                                      "http://[::1]:8000/v1/chat/completions",
		"localhost":                                       "http://localhost/v1/chat/completions",
		"host:443":                                        "https://host:443/v1/chat/completions",
		"host/v1":                                         "https://host/v1/chat/completions",
	} {
		a, err := parseAddress(Options{URL: url, APIKey: "key"})
		require.NoError(t, err)
		assert.Equal(t, want, a.routeURL(chat).String())
	}
}

func TestEchoedSecretsReachNoErrorOrRecord(t *testing.T) {
	o := Options{
		URL: "http://user:s3cret%2Fpass@server/v1?api-version=7&sig=s3cret+query", APIKey: `s3cret"key` + "\n", KeepReply: true,
		Headers: http.Header{"X-Auth": {"Token s3cret-header"}, "X-Team": {"serving"}},
	}
	echo := func(q *query) string {
		return fmt.Sprint(q.URL, q.URL.Query(), q.Header["Authorization"], " s3cret/pass s3cret-header ", q.Header["X-Team"])
	}
	clean := func(t *testing.T, text string) {
		assert.NotContains(t, text, "s3c")
		assert.Contains(t, text, plain.Redacted)
	}
	for name, reply := range map[string]func(http.ResponseWriter, *query){
		"error body":  func(w http.ResponseWriter, q *query) { status(400, echo(q))(w, q) },
		"error event": func(w http.ResponseWriter, q *query) { fmt.Fprint(w, sse(`{"error":`+string(encode(echo(q)))+`}`)) },
		"malformed":   func(w http.ResponseWriter, q *query) { fmt.Fprint(w, sse(echo(q))) },
		"at the clip": func(w http.ResponseWriter, q *query) {
			status(400, strings.Repeat("x", 360)+strings.Repeat(`s3cret"key`, 9))(w, q)
		},
		"finish reason": func(w http.ResponseWriter, _ *query) { fmt.Fprint(w, sse(word, finish("s3cret-header"))) },
		"reply":         func(w http.ResponseWriter, q *query) { fmt.Fprint(w, sse(delta(`"content":`+string(encode(echo(q)))))) },
	} {
		t.Run(name, func(t *testing.T) {
			m := &mock{reply: reply, pages: with(models("vllm"), "/version", `{"version":"s3cret-header"}`)}
			c := open(t, served(t, m, o))
			line, err := json.Marshal(send(t, c, synthetic(1, 20, 2)))
			require.NoError(t, err)
			clean(t, string(line))
			clean(t, fmt.Sprint(c.Server()))
			assert.Equal(t, []string{`Bearer s3cret"key`, "7"},
				[]string{m.last().Header.Get("Authorization"), m.last().URL.Query().Get("api-version")})
			_, err = c.Get(t.Context(), "/missing")
			assert.EqualError(t, err, "GET /missing: HTTP 404 Not Found")
		})
	}

	_, err := Open(t.Context(), served(t, &mock{gate: always(func(w http.ResponseWriter, q *query) { status(401, echo(q))(w, q) })}, o))
	require.ErrorContains(t, err, "[serving]", "what is no secret stays")
	clean(t, err.Error())

	_, err = Open(t.Context(), served(t, &mock{}, Options{URL: "http://user:s3cret%zz@server"}))
	assert.NotContains(t, err.Error(), "s3c")
}

func TestCredentialsInTheURLAreSentAsBasicAuthentication(t *testing.T) {
	m := &mock{}
	open(t, served(t, m, Options{URL: "user:pass-word@server:80"}))
	user, password, _ := m.last().BasicAuth()
	assert.Equal(t, "user:pass-word", user+":"+password)
}

func TestRedirects(t *testing.T) {
	to := func(target string) func(http.ResponseWriter, *query) {
		return func(w http.ResponseWriter, q *query) {
			http.Redirect(w, q.Request, target, http.StatusTemporaryRedirect)
		}
	}
	t.Run("one on the same host is followed once, with the body", func(t *testing.T) {
		m := &mock{gate: when(func(q *query) bool { return q.URL.Path != "/moved" }, to("/moved"))}
		c := open(t, served(t, m, Options{APIKey: "the-key"}))
		probes := len(m.queries)
		requireOK(t, send(t, c, synthetic(1, 20, 2)))
		assert.Len(t, m.queries, probes+1)
		assert.Equal(t, []string{"/moved", "Bearer the-key"}, []string{c.Server().Route, m.last().Header.Get("Authorization")})
	})
	t.Run("none is followed to another host or port, or for ever", func(t *testing.T) {
		for _, target := range []string{"http://other/v1/completions", "http://server:81/v1/completions", "http://server/v1/completions"} {
			m := &mock{gate: always(to(target))}
			_, err := Open(t.Context(), served(t, m, Options{APIKey: "the-key"}))
			messagetest.Assert(t, err, target)
			for _, q := range m.queries {
				assert.Equal(t, "server", q.Host)
			}
		}
	})
	t.Run("one that appears during a load fails the request and is named", func(t *testing.T) {
		r := send(t, open(t, served(t, &mock{reply: to("/login")}, Options{})), synthetic(1, 20, 2))
		assert.Equal(t, record.HTTPError, r.Status)
		assert.Equal(t, http.StatusTemporaryRedirect, r.HTTPStatus)
		messagetest.Assert(t, r.Error, "http://server/login")
	})
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(&mock{})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := Open(t.Context(), Options{URL: server.URL})
	require.ErrorContains(t, err, "SLOBENCH_CA_FILE")

	file := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	requireOK(t, send(t, open(t, Options{URL: server.URL, CAFile: file}), synthetic(1, 20, 2)))

	unencrypted := httptest.NewServer(&mock{})
	defer unencrypted.Close()
	_, err = Open(t.Context(), Options{URL: "https://" + unencrypted.Listener.Addr().String()})
	messagetest.Assert(t, err, "(plain HTTP) TLS … SLOBENCH_URL")
}

// net/http reads the proxy variables once, so this test runs in a process of its own.
func TestAProxyIsUsedAndRecordedExceptForLoopback(t *testing.T) {
	const child = "DIALECT_TEST_PROXY"
	if os.Getenv(child) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), child+"=1", "NO_PROXY=", "no_proxy=")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	m := &mock{}
	proxy := httptest.NewServer(m) // it answers for any host itself
	defer proxy.Close()
	t.Setenv("HTTP_PROXY", "http://user:s3cret@"+proxy.Listener.Addr().String())
	t.Setenv("http_proxy", os.Getenv("HTTP_PROXY"))

	c := open(t, Options{URL: "http://server.invalid"})
	assert.Equal(t, "http://server.invalid/v1/completions", m.last().RequestURI)
	assert.Equal(t, proxy.URL, c.Server().Proxy)
	assert.Contains(t, fmt.Sprint(c.Server().Notes), proxy.URL)
	assert.Contains(t, c.secrets, "s3cret")

	assert.Empty(t, open(t, Options{URL: proxy.URL}).Server().Proxy)
	assert.Equal(t, "/v1/completions", m.last().RequestURI)
}

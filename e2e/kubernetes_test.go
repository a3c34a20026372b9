package e2e_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/internal/livetest"
)

func jobManifest(t *testing.T) []byte {
	t.Helper()
	manifest, err := os.ReadFile(filepath.Join(root(t), "deploy", "job.yaml"))
	require.NoError(t, err)
	return manifest
}

// assertRunsAllShardsAtOnce checks a Job, in YAML or JSON, and returns its literal variables.
func assertRunsAllShardsAtOnce(t *testing.T, manifest []byte) (env []string) {
	t.Helper()
	var job struct {
		Spec struct {
			Parallelism, Completions int
			Mode                     string `yaml:"completionMode"`
			Retries                  *int   `yaml:"backoffLimitPerIndex"`
			Template                 struct {
				Spec struct {
					Containers []struct {
						Env []struct{ Name, Value string }
					}
				}
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(manifest, &job))
	spec := job.Spec
	require.Len(t, spec.Template.Spec.Containers, 1)
	for _, v := range spec.Template.Spec.Containers[0].Env {
		if v.Value != "" {
			env = append(env, v.Name+"="+v.Value)
		}
	}
	assert.Equal(t, "Indexed", spec.Mode)
	assert.Greater(t, spec.Completions, 1)
	assert.Equal(t, spec.Completions, spec.Parallelism)
	assert.Contains(t, env, "SLOBENCH_SHARDS="+strconv.Itoa(spec.Completions))
	assert.Equal(t, new(0), spec.Retries, "a restarted pod cannot rejoin its run")
	return env
}

func TestJobManifestHasValidSettings(t *testing.T) {
	t.Parallel()
	env := assertRunsAllShardsAtOnce(t, jobManifest(t))
	env = append(env, "JOB_COMPLETION_INDEX=0", "SLOBENCH_DRY_RUN=1", "SLOBENCH_URL=http://127.0.0.1:1", "SLOBENCH_OUT="+t.TempDir())
	p := startShardProcess(t, env, binary(t), "run", "Sweep")
	assert.Equal(t, 3, p.exit(), "that of a dry run; bad settings give 2")
	assert.Regexp(t, `(?m)^config +load +trials +requests`, p.output.String(), "the table of a dry run")
}

// startAPIServer starts Kubernetes' API server with no nodes, and returns a way to run kubectl against it.
func startAPIServer(t *testing.T) (kubectl func(stdin []byte, args ...string) ([]byte, error)) {
	t.Helper()
	program, dir, ports := livetest.Program(t, "kubectl"), t.TempDir(), loopbackPorts(t, 3)
	in := func(name string) string { return filepath.Join(dir, name) }
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	token := rand.Text()
	for name, data := range map[string][]byte{
		"accounts.key": pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		"tokens.csv":   []byte(token + ",test,test,system:masters\n"),
		"kubeconfig":   nil,
	} {
		require.NoError(t, os.WriteFile(in(name), data, 0o600))
	}

	etcd, peer, server := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], "https://127.0.0.1:"+ports[2]
	daemon(t, nil, "etcd", "--data-dir", in("etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	daemon(t, nil, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir, "--token-auth-file", in("tokens.csv"),
		"--bind-address", "127.0.0.1", "--secure-port", ports[2], "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.0.0.0/24", "--authorization-mode", "RBAC", "--service-account-issuer", server,
		"--service-account-key-file", in("accounts.key"), "--service-account-signing-key-file", in("accounts.key"))

	kubectl = func(stdin []byte, args ...string) ([]byte, error) {
		cmd := exec.Command(program, append([]string{
			"--kubeconfig", in("kubeconfig"), "--cache-dir", in("cache"), "--request-timeout", "1m",
			"--server", server, "--token", token, "--certificate-authority", in("apiserver.crt"),
		}, args...)...)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, &stderr)
		}
		return out, err
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := kubectl(nil, "get", "--raw", "/api/v1/namespaces/default")
		assert.NoError(t, err)
	}, 3*time.Minute, 500*time.Millisecond)
	return kubectl
}

func TestLiveKubernetes(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	create := []string{"create", "--dry-run=server", "--validate=strict", "--output=json", "--filename=-"}
	accepted, err := kubectl(jobManifest(t), create...)
	require.NoError(t, err)
	assertRunsAllShardsAtOnce(t, accepted)

	_, err = kubectl(bytes.Replace(jobManifest(t), []byte("parallelism:"), []byte("paralelism:"), 1), create...)
	assert.ErrorContains(t, err, `unknown field "spec.paralelism"`)
}

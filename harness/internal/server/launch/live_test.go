package launch

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/internal/child"
	"github.com/slobench/slobench/internal/livetest"
)

func TestLiveEmbeddedPlanLaunchesLlamaServer(t *testing.T) {
	livetest.Program(t, "llama-server")
	model := livetest.Model(t, fixtures.Model{})
	loaded, err := settings.Load([]string{"SLOBENCH_PLAN=llamacpp", "SLOBENCH_MODEL=" + filepath.Base(model)}, filepath.Dir(model), "")
	require.NoError(t, err)
	require.Len(t, loaded.Configs, 2)
	for _, c := range loaded.Configs {
		t.Run(c.Name, func(t *testing.T) {
			logPath := filepath.Join(t.TempDir(), "server.log")
			s, err := Start(t.Context(), Spec{
				Command: c.Launch.Command, Env: c.Launch.Env, Dir: c.Launch.Dir,
				ReadyPath: c.Launch.ReadyPath, StartTimeout: c.Launch.StartTimeout, LogPath: logPath,
			})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, s.Stop()) })

			response, err := http.Get(s.URL + "/props")
			require.NoError(t, err)
			defer response.Body.Close()
			var props struct {
				Slots json.Number `json:"total_slots"`
				Alias string      `json:"model_alias"`
				Slot  struct {
					Context int `json:"n_ctx"`
				} `json:"default_generation_settings"`
			}
			require.NoError(t, json.NewDecoder(response.Body).Decode(&props))
			slots, _ := c.Params.Get("np")
			assert.Equal(t, slots, props.Slots.String())
			assert.Equal(t, c.Model, props.Alias)
			assert.Equal(t, 4096, props.Slot.Context)

			require.NoError(t, s.Stop())
			assert.Zero(t, child.Status(t.Context(), s.URL+"/health"))
			log, err := os.ReadFile(logPath)
			require.NoError(t, err)
			assert.Contains(t, string(log), s.URL)
		})
	}
}

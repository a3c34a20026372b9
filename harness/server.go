package harness

import (
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/sim"
)

// Server is one configuration that a test measures. Exactly one of URL, Command and Sim is set.
type Server struct {
	// Name is that of its subtest and of its results. One server alone needs none.
	Name string
	// Baseline marks one of two servers as the one that [Run.Compare] holds the other against. Nothing else measures it.
	Baseline bool

	// URL is a server that is running already, written as in SLOBENCH_URL.
	URL string
	// Command starts a server when its turn comes, with no shell, and it is stopped afterwards.
	// "{port}" in the command or in Env stands for the loopback port on which it must listen.
	Command []string
	// Sim starts a simulated server.
	Sim *sim.Config

	Replicas  []string // the own addresses of the servers behind it, whose metrics are read in its place
	Env       []string // NAME=value, added to the environment of Command
	ReadyPath string   // answers 200 once Command is ready; empty is /health
	Model     string   // empty is SLOBENCH_MODEL, or else the only one served
	APIKey    string   // SLOBENCH_API_KEY is never sent to a server that a test names
	GPUs      int      // 0 is SLOBENCH_GPUS
}

func (s Server) config() settings.Config {
	c := settings.Config{Name: s.Name, Baseline: s.Baseline, URL: s.URL, Sim: s.Sim, Model: s.Model, APIKey: s.APIKey, GPUs: s.GPUs}
	c.Replicas = s.Replicas
	if len(s.Command) > 0 {
		c.Launch = &settings.Launch{Command: s.Command, Env: s.Env, ReadyPath: s.ReadyPath}
	}
	return c
}

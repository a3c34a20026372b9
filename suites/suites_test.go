package suites_test

import (
	"testing"

	"github.com/slobench/slobench/harness"
	"github.com/slobench/slobench/internal/gotool"
	"github.com/slobench/slobench/suites"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSmoke(t *testing.T)       { gotool.Once(t, suites.Smoke) }
func TestSweep(t *testing.T)       { gotool.Once(t, suites.Sweep) }
func TestConcurrency(t *testing.T) { gotool.Once(t, suites.Concurrency) }
func TestCapacity(t *testing.T)    { gotool.Once(t, suites.Capacity) }
func TestTune(t *testing.T)        { gotool.Once(t, suites.Tune) }
func TestReplay(t *testing.T)      { gotool.Once(t, suites.Replay) }
func TestScenario(t *testing.T)    { gotool.Once(t, suites.Scenario) }
func TestRegression(t *testing.T)  { gotool.Once(t, suites.Regression) }

func BenchmarkServing(b *testing.B)       { gotool.Once(b, suites.Serving) }
func BenchmarkGeneration(b *testing.B)    { gotool.Once(b, suites.Generation) }
func BenchmarkServerTimings(b *testing.B) { gotool.Once(b, suites.ServerTimings) }

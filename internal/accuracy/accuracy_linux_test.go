package accuracy

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkAccuracy sends two loads from each client to a simulator that
// takes 100 ms for the first token and 20 ms for each further one.
func BenchmarkAccuracy(b *testing.B) {
	l := newLab(b)
	var results table
	for _, shape := range []struct {
		name string
		load
	}{
		{"closed", load{requests: 3000, concurrency: 1000, input: 128, output: 128}},
		{"open", load{requests: 3000, rate: 400, input: 128, output: 128, settings: []string{"ARRIVAL=even"}}}, // as the others send
	} {
		var floor time.Duration
		for _, client := range []struct {
			name   string
			secure bool
			run    func(*testing.B, *server, load) account
		}{
			{"floor", false, l.runFloor},
			{"slobench", false, l.runSlobench},
			{"slobench-tls", true, l.runSlobench},
			{"vllm", false, l.runVLLM},
		} {
			b.Run(shape.name+"/"+client.name, func(b *testing.B) {
				s := l.serve(b, client.secure, "--ttft=100ms", "--tpot=20ms", "--log", truthFile)
				a := client.run(b, s, shape.load)
				if client.name == "floor" {
					floor = a.cpu
				}
				remark := a.verdict
				if a.startUp > 0 {
					remark = fmt.Sprintf("without %.1f s of CPU to start", a.startUp.Seconds())
				}
				results.add(b, compare(b, a, s.truth(b), shape.load, floor), remark)
			})
		}
	}
	fmt.Println(&results)
}

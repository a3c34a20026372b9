package sim_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/sim"
)

func Example() {
	server, err := sim.Start(sim.Config{
		TTFT:   5 * time.Millisecond,
		TPOT:   time.Millisecond,
		Faults: []sim.Fault{{Kind: sim.FaultErrorEvent, Every: 2}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	for range 2 {
		body := `{"prompt": "one token a word", "max_tokens": 8, "stream": true}`
		resp, err := http.Post(server.URL+"/v1/completions", "application/json", strings.NewReader(body))
		if err != nil {
			log.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}

	for _, e := range server.Log() {
		fmt.Printf("%s: %d tokens in, %d out\n", e.Outcome, e.PromptTokens, e.OutputTokens)
	}
	// Output:
	// completed: 4 tokens in, 8 out
	// faulted: 4 tokens in, 4 out
}

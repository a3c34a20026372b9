package dialect

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// simulated runs body in virtual time, with a client of a simulator.
func simulated(t *testing.T, config sim.Config, o Options, body func(*testing.T, *Client, *sim.Server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := sim.StartInMemory(config)
		require.NoError(t, err)
		defer server.Close()
		o.URL, o.Dial = server.URL, server.Dial
		body(t, open(t, o), server)
	})
}

// faulty returns a server that takes 100 ms for the first token and 10 ms for each further one.
func faulty(f sim.Fault) sim.Config {
	return sim.Config{TTFT: 100 * ms, TPOT: 10 * ms, Context: 1024, Faults: []sim.Fault{f}}
}

func sendOne(t *testing.T, config sim.Config, o Options, input, output int) (r record.Request) {
	t.Helper()
	simulated(t, config, o, func(t *testing.T, c *Client, _ *sim.Server) { r = send(t, c, synthetic(1, input, output)) })
	return r
}

func TestRepliesThatMustFail(t *testing.T) {
	natural := Options{NaturalEnd: true}
	for name, tc := range map[string]struct {
		fault sim.Fault
		o     Options
		want  record.Status
		cause string
	}{
		"8 ids counted as 128": {sim.Fault{Kind: sim.FaultOvercount, Tokens: 8},
			Options{}, record.WrongLength, "8 … 128"},
		"a content filter": {sim.Fault{Kind: sim.FaultContentFilter, Tokens: 5, After: 1}, natural, record.ErrorEvent, "content_filter"},
		"the same, unstreamed": {sim.Fault{Kind: sim.FaultContentFilter, After: 1},
			Options{NaturalEnd: true, Unstreamed: true}, record.ErrorEvent, "content_filter"},
		"a clipped reply": {sim.Fault{Kind: sim.FaultClip}, Options{},
			record.WrongLength, "1024 … 126 … 128"},
		"the same, not forced": {sim.Fault{Kind: sim.FaultClip}, natural,
			record.WrongLength, "1024 … 126 … 128"},
		"timings of one token": {sim.Fault{Kind: sim.FaultEarlyStop, Tokens: 1}, Options{Need: ServerTimings, Unstreamed: true, NaturalEnd: true},
			record.WrongLength, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := sendOne(t, faulty(tc.fault), tc.o, 896, 128)
			assert.Equal(t, tc.want, r.Status)
			messagetest.Assert(t, r.Error, tc.cause)
			assert.NoError(t, BadInput(&r))
		})
	}
}

func TestTwentyTokensAnEvent(t *testing.T) {
	for _, o := range []Options{{}, {API: apis.Chat}, {API: apis.LlamaCpp}, {DropFields: []string{returnTokenIDs}}} {
		simulated(t, sim.Config{TTFT: 100 * ms, TPOT: 11 * ms, TokensPerEvent: 20}, o, func(t *testing.T, c *Client, server *sim.Server) {
			r := send(t, c, synthetic(1, 64, 128))
			requireOK(t, r)
			assert.Equal(t, []int{7, 20}, []int{r.Events, r.FirstTokens})
			assert.Equal(t, o.DropFields != nil, r.FirstEstimated)
			assert.EqualValues(t, 11, r.TPOT)
			log := server.Log()
			assert.Equal(t, 11*ms, log[len(log)-1].TPOT())
		})
	}
}

func TestAnInventedStopIsLeftToTheLoad(t *testing.T) {
	r := sendOne(t, faulty(sim.Fault{Kind: sim.FaultEarlyStop, Tokens: 10}), Options{}, 64, 64)
	requireOK(t, r)
	assert.Equal(t, []int{10, 64}, []int{r.OutputTokens, r.AskedOutput})
	assert.Equal(t, "stop", r.Finish)
	assert.False(t, r.NaturalEnd)
}

func TestHiddenReasoningThatUsesTheWholeLimitIsBadInput(t *testing.T) {
	config := faulty(sim.Fault{Kind: sim.FaultHiddenReasoning, Tokens: 200})
	for _, unstreamed := range []bool{false, true} {
		o := Options{API: apis.Chat, Unstreamed: unstreamed}
		r := sendOne(t, config, o, 64, 128)
		err := BadInput(&r)
		require.ErrorIs(t, err, ErrBadInput)
		assert.Regexp(t, "SLOBENCH_OUTPUT_TOKENS.*reasoning_effort", err.Error())
		assert.Equal(t, err.Error(), r.Error)

		r = sendOne(t, config, o, 64, 256)
		requireOK(t, r)
		if !unstreamed {
			assert.Equal(t, []record.Millis{2100, 10}, []record.Millis{r.TTFT, r.TPOT})
		}
	}
}

func TestTransferredKVIsNoCacheHit(t *testing.T) {
	for _, api := range []string{apis.Completions, apis.Chat} {
		simulated(t, faulty(sim.Fault{Kind: sim.FaultRemotePrefill}), Options{API: api}, func(t *testing.T, c *Client, _ *sim.Server) {
			messagetest.Assert(t, fmt.Sprint(c.Server().Notes), "(transferred KV)")
			r := send(t, c, synthetic(1, 512, 2))
			requireOK(t, r)
			assert.Equal(t, record.Unknown, r.CachedTokens)
		})
	}
}

func TestMinTokensIsSentOnlyWhereItIsNeeded(t *testing.T) {
	for name, tc := range map[string]struct {
		faults []sim.Fault
		o      Options
		want   bool
	}{
		"ignore_eos does it":    {nil, Options{}, false},
		"ignore_eos is ignored": {[]sim.Fault{{Kind: sim.FaultDropIgnoreEOS}}, Options{}, true},
		"ignore_eos is dropped": {nil, Options{DropFields: []string{ignoreEOS}}, true},
		"no ids are streamed":   {nil, Options{DropFields: []string{returnTokenIDs}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, sim.Config{EOSAfter: 3, Faults: tc.faults}, tc.o, func(t *testing.T, c *Client, _ *sim.Server) {
				body, _, _ := c.body(&c.mode, synthetic(1, 20, 50))
				assert.Equal(t, tc.want, members(body)[minTokens] != nil)
				assert.True(t, c.Server().ExactLengths)
				assert.NotContains(t, c.Server().Dropped, minTokens)
				assert.Equal(t, 50, send(t, c, synthetic(1, 20, 50)).OutputTokens)
			})
		})
	}
}

func TestProbingUnderARateLimit(t *testing.T) {
	config := faulty(sim.Fault{Kind: sim.FaultHTTP429, Every: 3, Delay: 10 * time.Second})
	simulated(t, config, Options{API: apis.Chat}, func(t *testing.T, c *Client, _ *sim.Server) {
		s := c.Server()
		assert.True(t, s.ExactLengths)
		assert.Empty(t, s.Dropped)
		assert.Equal(t, 5, s.TemplateTokens)
		messagetest.Assert(t, fmt.Sprint(s.Notes), "HTTP 429 Too Many Requests … 10s")
	})
}

func TestAdaptersAndAliases(t *testing.T) {
	config := sim.Config{Context: 512, Adapter: "tuned", Alias: "sim:nitro"}
	simulated(t, config, Options{Model: "tuned"}, func(t *testing.T, c *Client, _ *sim.Server) {
		messagetest.Assert(t, c.Fits(512, 1), "512")
	})
	requireOK(t, sendOne(t, config, Options{Model: "sim:nitro"}, 20, 5))
}

func TestADeadEngineFailsThePing(t *testing.T) {
	for _, config := range []sim.Config{{TTFT: 100 * ms, TPOT: 10 * ms}, {}} {
		config.Faults = []sim.Fault{{Kind: sim.FaultEngineDeath, After: 3, Every: 2}}
		simulated(t, config, Options{}, func(t *testing.T, c *Client, _ *sim.Server) {
			requireOK(t, send(t, c, synthetic(1, 20, 2)))
			require.NoError(t, c.Ping(t.Context()))
			running := make(chan record.Request)
			go func() { running <- send(t, c, synthetic(2, 20, 1000)) }()
			time.Sleep(time.Second)
			for range 2 {
				assert.Equal(t, 500, send(t, c, synthetic(3, 20, 2)).HTTPStatus)
			}
			assert.Equal(t, record.ErrorEvent, (<-running).Status)
			messagetest.Assert(t, c.Ping(t.Context()), "GET … /health … HTTP 503")
		})
	}
}

func TestDrift(t *testing.T) {
	simulated(t, faulty(sim.Fault{Kind: sim.FaultDrift, After: 1, Delay: 5 * ms}), Options{}, func(t *testing.T, c *Client, _ *sim.Server) {
		for _, want := range []record.Millis{105, 110, 115} {
			r := send(t, c, synthetic(1, 20, 5))
			assert.Equal(t, []record.Millis{want, 10}, []record.Millis{r.TTFT, r.TPOT})
		}
	})
}

func TestARecordKeepsTheAllowanceOfAnyReply(t *testing.T) {
	simulated(t, faulty(sim.Fault{Kind: sim.FaultRateLimit, PerMinute: 20}), Options{}, func(t *testing.T, c *Client, _ *sim.Server) {
		const header = "x-ratelimit-remaining-requests"
		r := send(t, c, synthetic(1, 8, 2))
		require.NotNil(t, r.Allowance)
		assert.Positive(t, (*r.Allowance)[header])
		for range 25 {
			r = send(t, c, synthetic(1, 8, 2))
		}
		assert.Equal(t, record.RateLimited, r.Status)
		assert.Equal(t, &record.Allowance{header: 0}, r.Allowance)
	})
}

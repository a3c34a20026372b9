package cli

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/verdict/predict"
	"github.com/slobench/slobench/harness/sim"
)

type simOptions struct {
	config            sim.Config
	limit             sim.Fault
	faults            []string
	addr, log         string
	fitted            string
	certFile, keyFile string
	json              bool
}

func simCommand() *cobra.Command {
	var o simOptions
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run a simulated inference server",
		Long: `Run a simulated inference server until interrupted. Its URL is the first line of output.

It serves /v1/completions, /v1/chat/completions, /v1/responses, /v1/messages,
/v1/embeddings, /v1/rerank and llama.cpp's /completion. It counts each word as one token.
By default it is timed like a continuous batching engine, so latency grows with load.
With --ttft or --tpot every request takes the same time, and capacity is exactly
slots / (ttft + (tokens-1) * tpot) requests a second.

--fault KIND:EVERY:AFTER serves the first AFTER inference requests normally, and then
fails one in EVERY. The kinds are http_500, error_event, cut_stream, malformed, wrong_length,
hang, reset, die, engine_death, buffer, clip, drop_ignore_eos, remote_prefill, garbage,
off_schema (for JSON and tool calls), wrong_count and not_finite (for vectors and scores),
and leak_slot (a request whose client leaves takes up a slot for good).
The following kinds also take an AMOUNT, as a fourth part:

  stall             a time: how long the reply freezes halfway (default 4s)
  drift             a time: how much later each reply comes than the last (default 1ms)
  ignore_cancel     a time: how long a reply goes on once its client has left (default to its end)
  http_429          a time: how long all requests are then refused
  content_filter    tokens before that finish reason (default half)
  early_stop        tokens before an invented "stop" (default half)
  overcount         tokens really sent, while usage counts all (default half)
  hidden_reasoning  tokens that are counted and not sent (default all)`,
		Example: `  slobench sim
  slobench sim --ttft 100ms --tpot 20ms --slots 8 --log truth.jsonl
  slobench sim --fitted model.json --max-seqs 32
  slobench sim --addr 127.0.0.1:0 --fault cut_stream:4:10 --fault stall:5:10:2s`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	f, c := cmd.Flags(), &o.config
	f.SortFlags = false
	f.StringVar(&o.addr, "addr", "127.0.0.1:8000", "address to listen on; port 0 picks a free one")
	f.StringVar(&o.fitted, "fitted", "", "reply with the timing of the model in `FILE`, from slobench predict --save")
	f.StringVar(&c.Model, "model", "", `name of the model (default "sim")`)
	f.StringVar(&c.Adapter, "adapter", "", "names of LoRA adapters to list and serve too, separated by commas")
	f.StringVar(&c.Alias, "alias", "", "a further name for the model, which /v1/models does not list")
	f.IntVar(&c.Context, "context", 0, "most tokens of prompt plus reply (default 131072)")
	f.BoolVar(&c.NoLogProbs, "no-logprobs", false, "refuse requests for log-probabilities")
	f.IntVar(&c.EOSAfter, "eos-after", 0, "tokens after which replies stop, unless ignore_eos or min_tokens says otherwise")
	f.IntVar(&c.TokensPerEvent, "tokens-per-event", 0, "tokens in each event of a stream, including the first event (default 1)")
	f.StringVar(&c.APIKey, "api-key", "", "key to require, as a bearer token or in X-Api-Key")
	f.DurationVar(&c.StepTime, "step-time", 0, "batching: time of an empty step (default 2ms)")
	f.DurationVar(&c.PrefillTime, "prefill-time", 0, "batching: time added by each prompt token in a step (default 5us)")
	f.DurationVar(&c.DecodeTime, "decode-time", 0, "batching: time added by each decoding sequence (default 30us)")
	f.IntVar(&c.MaxSeqs, "max-seqs", 0, "batching: most running sequences (default 64)")
	f.IntVar(&c.MaxBatchedTokens, "max-batched-tokens", 0, "batching: most tokens in a step (default 8192)")
	f.IntVar(&c.KVTokens, "kv-tokens", 0, "batching: tokens in the KV cache, beyond which sequences are preempted (default unlimited)")
	f.DurationVar(&c.TTFT, "ttft", 0, "fixed timing: time to the first token")
	f.DurationVar(&c.TPOT, "tpot", 0, "fixed timing: time between tokens")
	f.IntVar(&c.Slots, "slots", 0, "fixed timing: requests served at once (default unlimited)")
	f.IntVar(&c.PrefixCacheTokens, "prefix-cache-tokens", 0, "size of the prefix cache (default 1048576)")
	f.BoolVar(&c.NoPrefixCache, "no-prefix-cache", false, "turn the prefix cache off")
	f.IntVar(&c.LeakBytes, "leak-bytes", 0, "bytes that each request adds for good to the memory in the metrics")
	f.IntVar(&c.CacheEntryBytes, "cache-entry-bytes", 0, "bytes that each request adds to that memory, until there are --cache-entries")
	f.IntVar(&c.CacheEntries, "cache-entries", 0, "how many requests fill that cache")
	f.StringSliceVar(&o.faults, "fault", nil, "inject a fault, as `KIND[:EVERY[:AFTER[:AMOUNT]]]`; may be repeated")
	f.IntVar(&o.limit.PerMinute, "rate-limit", 0, "allow `N` requests a minute, from a token bucket of that size, and answer others with 429")
	f.BoolVar(&o.limit.NoHeaders, "no-rate-limit-headers", false, "do not say in each reply what remains of --rate-limit")
	f.StringVar(&o.log, "log", "", "write what happened to each request to `FILE`, as JSON lines")
	f.StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with the PEM certificate in `FILE`")
	f.StringVar(&o.keyFile, "tls-key", "", "the certificate's PEM key, in `FILE`")
	f.BoolVar(&o.json, "json", false, `print the first line as {"url":...}`)
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (o simOptions) run(cmd *cobra.Command) (err error) {
	cfg, err := o.resolve()
	if err != nil {
		return err
	}
	var log *os.File
	if o.log != "" {
		// Emptied only once the port is ours: the same command run twice must
		// not wipe the log of the simulator that is already there.
		log, err = os.OpenFile(o.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("--log: %w", err)
		}
		defer func() { err = errors.Join(err, log.Close()) }()
		cfg.Log = log
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Memory that is never touched costs none, but makes collections rare. Each one delays tokens.
	ballast := make([]byte, 64<<20)
	defer runtime.KeepAlive(ballast)
	server, err := sim.Listen(o.addr, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if info, err := log.Stat(); err == nil && info.Mode().IsRegular() {
		if err := os.Truncate(o.log, 0); err != nil {
			return fmt.Errorf("--log: %w", err)
		}
	}

	if o.json {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			URL string `json:"url"`
		}{server.URL})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), server.URL)
	}
	if err == nil {
		<-ctx.Done()
	}
	return err
}

// resolve returns the checked configuration that the flags describe, with no log.
func (o simOptions) resolve() (sim.Config, error) {
	cfg := o.config
	cfg.Log = io.Discard
	if o.fitted != "" {
		if cmp.Or(cfg.StepTime, cfg.PrefillTime, cfg.DecodeTime, cfg.TTFT, cfg.TPOT) != 0 {
			return cfg, errors.New("--fitted sets the timing, " +
				"so it cannot be combined with --step-time, --prefill-time, --decode-time, --ttft or --tpot")
		}
		model, err := predict.Read(o.fitted)
		if err != nil {
			return cfg, fmt.Errorf("--fitted: %w", err)
		}
		cfg = model.Sim(cfg)
	}
	for _, text := range o.faults {
		fault, err := parseSimFault(text)
		if err != nil {
			return cfg, err
		}
		cfg.Faults = append(cfg.Faults, fault)
	}
	if o.limit != (sim.Fault{}) {
		o.limit.Kind = sim.FaultRateLimit
		cfg.Faults = append(cfg.Faults, o.limit)
	}
	if o.certFile != "" || o.keyFile != "" {
		cert, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return cfg, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		cfg.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	}
	return cfg, cfg.Validate()
}

func parseSimFault(text string) (sim.Fault, error) {
	parts := strings.SplitN(text, ":", 4)
	parts = append(parts, "0", "0", "0")
	every, everyErr := strconv.Atoi(parts[1])
	after, afterErr := strconv.Atoi(parts[2])
	tokens, tokensErr := strconv.Atoi(parts[3])
	delay, delayErr := time.ParseDuration(parts[3])
	if everyErr != nil || afterErr != nil || tokensErr != nil && delayErr != nil {
		return sim.Fault{}, fmt.Errorf("--fault %q: want KIND[:EVERY[:AFTER[:AMOUNT]]], such as http_500:4:10 or stall:1:0:2s", text)
	}
	return sim.Fault{Kind: sim.FaultKind(parts[0]), Every: every, After: after, Delay: delay, Tokens: tokens}, nil
}

// Package simconfig describes a simulated server, so that settings and predictions can name one without importing it.
package simconfig

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config describes a simulated server. The zero value is a fast batching engine.
//
// In YAML a duration is written like "2ms"; in JSON it is in nanoseconds.
type Config struct {
	// Model is the model served. Empty means "sim".
	Model string `yaml:"model,omitempty" json:"model,omitempty"`
	// Adapter, if set, names LoRA adapters, separated by commas. They are served too, and
	// listed with Model as their parent. Each has its own prefix cache, vectors and scores.
	Adapter string `yaml:"adapter,omitempty" json:"adapter,omitempty"`
	// Alias, if set, is a further name for Model that is not listed.
	Alias string `yaml:"alias,omitempty" json:"alias,omitempty"`
	// AnyModel serves every other name too, as an adapter that is not listed.
	AnyModel bool `yaml:"-" json:"-"`
	// Context bounds prompt plus reply, in tokens. 0 means 131072, or KVTokens if that is less.
	Context int `yaml:"context,omitempty" json:"context,omitempty"`
	// EOSAfter is the number of tokens after which the model stops by itself,
	// unless the request has ignore_eos or a higher min_tokens. With 0, every
	// reply reaches its limit, and one without a limit has 256 tokens.
	EOSAfter int `yaml:"eos_after,omitempty" json:"eos_after,omitempty"`
	// TokensPerEvent gathers a stream's tokens into events of that many, the first
	// too, as speculative decoding or a stream interval does. 0 means 1.
	TokensPerEvent int `yaml:"tokens_per_event,omitempty" json:"tokens_per_event,omitempty"`
	// NoLogProbs refuses requests for log-probabilities, which are otherwise the same at every step.
	NoLogProbs bool `yaml:"no_logprobs,omitempty" json:"no_logprobs,omitempty"`
	// APIKey, if set, is the key that every route needs except /health, /version
	// and /metrics, as a bearer token or in the header X-Api-Key.
	APIKey string `yaml:"api_key,omitempty" json:"-"`

	// A step of the batching engine takes StepTime, plus PrefillTime for each
	// prompt token in it, plus DecodeTime for each sequence that decodes in it.
	// 0 means 2ms, 5µs and 30µs.
	StepTime    time.Duration `yaml:"step_time,omitempty" json:"step_time,omitempty"`
	PrefillTime time.Duration `yaml:"prefill_time,omitempty" json:"prefill_time,omitempty"`
	DecodeTime  time.Duration `yaml:"decode_time,omitempty" json:"decode_time,omitempty"`
	// DecodeCurve replaces DecodeTime after the first sequence: its entries are for the
	// 2nd, the 3rd and 4th, the 5th to 8th and so on, and the last for all further ones.
	DecodeCurve []time.Duration `yaml:"decode_curve,omitempty" json:"decode_curve,omitempty"`
	// A step also takes ContextTime for every thousand tokens that its decoding sequences read, and
	// AttentionTime for every million pairs of a prompt token in it and an earlier token of that prompt.
	ContextTime   time.Duration `yaml:"context_time,omitempty" json:"context_time,omitempty"`
	AttentionTime time.Duration `yaml:"attention_time,omitempty" json:"attention_time,omitempty"`
	// A request reaches the batching engine after Delay, plus PromptDelay for each
	// of its prompt tokens, plus BusyDelay for each sequence that is running.
	Delay       time.Duration `yaml:"delay,omitempty" json:"delay,omitempty"`
	PromptDelay time.Duration `yaml:"prompt_delay,omitempty" json:"prompt_delay,omitempty"`
	BusyDelay   time.Duration `yaml:"busy_delay,omitempty" json:"busy_delay,omitempty"`
	// PlanAhead plans each step as the one before it starts, as vLLM's asynchronous scheduling does.
	PlanAhead bool `yaml:"plan_ahead,omitempty" json:"plan_ahead,omitempty"`
	// MaxSeqs bounds the sequences that run at once; the others wait. 0 means 64.
	MaxSeqs int `yaml:"max_seqs,omitempty" json:"max_seqs,omitempty"`
	// MaxBatchedTokens bounds the tokens of one step, so a longer prompt takes several. 0 means 8192.
	MaxBatchedTokens int `yaml:"max_batched_tokens,omitempty" json:"max_batched_tokens,omitempty"`
	// KVTokens bounds the tokens that running sequences hold together. When they
	// outgrow it, the newest is preempted and later computed again. 0 means no bound.
	KVTokens int `yaml:"kv_tokens,omitempty" json:"kv_tokens,omitempty"`

	// Setting TTFT or TPOT replaces the batching engine with fixed timing. A
	// request for n tokens then holds a slot for TTFT + (n-1)*TPOT whatever the
	// load, so the capacity is exactly Slots divided by that time.
	TTFT time.Duration `yaml:"ttft,omitempty" json:"ttft,omitempty"`
	TPOT time.Duration `yaml:"tpot,omitempty" json:"tpot,omitempty"`
	// Slots bounds the requests served at once under fixed timing; the others
	// wait, first come first served. 0 means no bound.
	Slots int `yaml:"slots,omitempty" json:"slots,omitempty"`

	// PrefixCacheTokens is the size of the prefix cache, which keeps prompts in
	// blocks of 16 tokens, apart from KVTokens. 0 means 1,048,576. Under fixed
	// timing hits are reported but save no time.
	PrefixCacheTokens int  `yaml:"prefix_cache_tokens,omitempty" json:"prefix_cache_tokens,omitempty"`
	NoPrefixCache     bool `yaml:"no_prefix_cache,omitempty" json:"no_prefix_cache,omitempty"`

	// The memory that it reports starts at 1 GB. Each request adds LeakBytes for good,
	// and CacheEntryBytes to a cache that holds up to CacheEntries. None of it is really allocated.
	LeakBytes       int `yaml:"leak_bytes,omitempty" json:"leak_bytes,omitempty"`
	CacheEntryBytes int `yaml:"cache_entry_bytes,omitempty" json:"cache_entry_bytes,omitempty"`
	CacheEntries    int `yaml:"cache_entries,omitempty" json:"cache_entries,omitempty"`

	// Faults are injected failures. A request gets the first that applies to it.
	Faults []Fault `yaml:"faults,omitempty" json:"faults,omitempty"`

	// Log, if set, receives each sim.Entry as a line of JSON, and none is kept
	// for sim.Server.Log. Use [io.Discard] to have no log.
	Log io.Writer `yaml:"-" json:"-"`
	// TLS, if set, makes the server speak HTTPS.
	TLS *tls.Config `yaml:"-" json:"-"`
}

// These limits keep every product of a count and a time within an int64.
const (
	MaxCount     = 1 << 30
	maxCurve     = 30
	MaxTokens    = 1 << 24
	maxTokenTime = time.Minute
	MaxDelay     = 24 * time.Hour
)

// Validate reports everything that is wrong with c, by the fields' YAML names.
func (c Config) Validate() error { return errors.Join(Problems(c)...) }

// Problems lists what [Config.Validate] reports.
func Problems(c Config) []error {
	errs := []error{
		within("context", c.Context, MaxTokens),
		within("eos_after", c.EOSAfter, MaxTokens),
		within("tokens_per_event", c.TokensPerEvent, MaxTokens),
		within("step_time", c.StepTime, MaxDelay),
		within("prefill_time", c.PrefillTime, maxTokenTime),
		within("decode_time", c.DecodeTime, maxTokenTime),
		within("the length of decode_curve", len(c.DecodeCurve), maxCurve),
		within("context_time", c.ContextTime, maxTokenTime),
		within("attention_time", c.AttentionTime, maxTokenTime),
		within("delay", c.Delay, MaxDelay),
		within("prompt_delay", c.PromptDelay, maxTokenTime),
		within("busy_delay", c.BusyDelay, maxTokenTime),
		within("max_seqs", c.MaxSeqs, MaxCount),
		within("max_batched_tokens", c.MaxBatchedTokens, MaxTokens),
		within("kv_tokens", c.KVTokens, MaxCount),
		within("ttft", c.TTFT, MaxDelay),
		within("tpot", c.TPOT, maxTokenTime),
		within("slots", c.Slots, MaxCount),
		within("prefix_cache_tokens", c.PrefixCacheTokens, MaxCount),
		within("leak_bytes", c.LeakBytes, MaxCount),
		within("cache_entry_bytes", c.CacheEntryBytes, MaxCount),
		within("cache_entries", c.CacheEntries, MaxCount),
	}
	refuse := func(bad bool, why string) {
		if bad {
			errs = append(errs, errors.New(why))
		}
	}
	batching := c.StepTime != 0 || c.PrefillTime != 0 || c.DecodeTime != 0 ||
		c.MaxSeqs != 0 || c.MaxBatchedTokens != 0 || c.KVTokens != 0
	refuse(FixedTiming(c) && batching, "ttft and tpot replace the batching engine, so they cannot be combined with "+
		"step_time, prefill_time, decode_time, max_seqs, max_batched_tokens or kv_tokens")
	refuse(FixedTiming(c) && (c.DecodeCurve != nil || c.PlanAhead ||
		cmp.Or(c.ContextTime, c.AttentionTime, c.Delay, c.PromptDelay, c.BusyDelay) != 0),
		"decode_curve, context_time, attention_time, delay, prompt_delay, busy_delay and plan_ahead belong to the batching engine, "+
			"which ttft and tpot replace")
	for _, each := range c.DecodeCurve {
		errs = append(errs, within("an entry of decode_curve", each, maxTokenTime))
	}
	refuse(!FixedTiming(c) && c.Slots != 0, "slots needs ttft or tpot; the batching engine has max_seqs instead")
	refuse(c.KVTokens > 0 && c.Context > c.KVTokens, "context is larger than kv_tokens, so the longest request could never run")
	refuse(c.NoPrefixCache && c.PrefixCacheTokens != 0, "prefix_cache_tokens cannot be combined with no_prefix_cache")
	refuse((c.CacheEntries == 0) != (c.CacheEntryBytes == 0), "cache_entries and cache_entry_bytes need each other")
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	refuse(strings.ContainsFunc(c.Model+c.Adapter+c.Alias, unprintable), "model has an unprintable character")
	limited := false
	for _, f := range c.Faults {
		errs = append(errs, f.problems()...)
		refuse(limited && f.Kind == RateLimit, "the fault rate_limit is given twice")
		limited = limited || f.Kind == RateLimit
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func within[T int | time.Duration](name string, value, limit T) error {
	if value < 0 || value > limit {
		return fmt.Errorf("%s is %v; want 0 to %v", name, value, limit)
	}
	return nil
}

// FixedTiming reports whether c replaces the batching engine.
func FixedTiming(c Config) bool { return c.TTFT != 0 || c.TPOT != 0 }

// A Fault makes some requests to the model fail. They are counted from 1 on all
// routes together, leaving out those that the server rejects anyway. With
// After 2 and Every 4, requests 6, 10, 14 and so on get the fault.
type Fault struct {
	Kind  FaultKind `yaml:"kind" json:"kind"`
	Every int       `yaml:"every,omitempty" json:"every,omitempty"` // 0 means 1
	After int       `yaml:"after,omitempty" json:"after,omitempty"` // requests to spare first, such as a probe's

	// Delay belongs to the kinds stall (0 means 4s), drift (1ms), ignore_cancel (no limit) and http_429 (none).
	Delay time.Duration `yaml:"delay,omitempty" json:"delay,omitempty"`
	// Tokens belongs to the kinds that name it. 0 means half of the reply, and for hidden_reasoning all.
	Tokens int `yaml:"tokens,omitempty" json:"tokens,omitempty"`
	// PerMinute and NoHeaders belong to the kind rate_limit, which applies to all requests and so takes neither Every nor After.
	PerMinute int  `yaml:"per_minute,omitempty" json:"per_minute,omitempty"`
	NoHeaders bool `yaml:"no_headers,omitempty" json:"no_headers,omitempty"`
}

// FaultKind names a way to fail. Package sim describes each.
type FaultKind string

// RateLimit is the kind that takes PerMinute.
const RateLimit FaultKind = "rate_limit"

// The other kinds, by what they take besides Every and After.
var (
	delayKinds = []FaultKind{"http_429", "stall", "drift", "ignore_cancel"}
	tokenKinds = []FaultKind{"content_filter", "early_stop", "overcount", "hidden_reasoning"}
	plainKinds = []FaultKind{
		"http_500", "error_event", "cut_stream", "malformed", "wrong_length", "hang", "reset", "die", "buffer",
		"engine_death", "clip", "drop_ignore_eos", "remote_prefill", "garbage", "off_schema", "wrong_count", "not_finite", "leak_slot",
	}
)

func (f Fault) problems() []error {
	switch kinds := slices.Concat(plainKinds, delayKinds, tokenKinds, []FaultKind{RateLimit}); {
	case !slices.Contains(kinds, f.Kind):
		return []error{fmt.Errorf("fault kind %q is unknown; want one of %v", f.Kind, kinds)}
	case f.Delay != 0 && !slices.Contains(delayKinds, f.Kind):
		return []error{fmt.Errorf("the fault %s takes no delay", f.Kind)}
	case f.Tokens != 0 && !slices.Contains(tokenKinds, f.Kind):
		return []error{fmt.Errorf("the fault %s takes no tokens", f.Kind)}
	case f.Kind != RateLimit && (f.PerMinute != 0 || f.NoHeaders):
		return []error{fmt.Errorf("the fault %s takes neither per_minute nor no_headers", f.Kind)}
	case f.Kind == RateLimit && (f.PerMinute < 1 || f.Every != 0 || f.After != 0):
		return []error{errors.New("the fault rate_limit needs a per_minute of at least 1 (the flag --rate-limit), and takes no every or after")}
	}
	return []error{within("a fault's every", f.Every, MaxCount), within("a fault's after", f.After, MaxCount),
		within("a fault's delay", f.Delay, MaxDelay), within("a fault's tokens", f.Tokens, MaxTokens)}
}

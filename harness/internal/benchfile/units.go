package benchfile

// The units that slobench writes. Stored baselines hold them, so they never
// change. Times are in seconds, which benchstat scales for display.
const (
	TTFTMean = "ttft-mean-sec"
	TTFTP50  = "ttft-p50-sec"
	TTFTP95  = "ttft-p95-sec"
	TTFTP99  = "ttft-p99-sec"
	TPOTMean = "tpot-mean-sec"
	TPOTP50  = "tpot-p50-sec"
	TPOTP95  = "tpot-p95-sec"
	TPOTP99  = "tpot-p99-sec"
	E2EMean  = "e2e-mean-sec"
	E2EP50   = "e2e-p50-sec"
	E2EP95   = "e2e-p95-sec"
	E2EP99   = "e2e-p99-sec"

	OutputRate  = "output-tok/s"   // generated tokens over the whole load
	RequestRate = "req/s"          // successful requests over the whole load
	Goodput     = "goodput-req/s"  // passing requests over the whole load
	PassRatio   = "slo-pass-ratio" // passing over all requests, 0 to 1
	Failures    = "failed-reqs"
	Capacity    = "capacity-req/s" // the highest sustainable rate

	EndToEndRate = "e2e-output-tok/s"     // one reply's tokens over its whole request, prefill included
	PrefillRate  = "server-prefill-tok/s" // by the server's own clock
	DecodeRate   = "server-decode-tok/s"  // by the server's own clock
	DecodeTime   = "server-decode-sec"    // by the server's own clock
)

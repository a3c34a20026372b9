package result

import (
	"maps"
	"slices"
)

// A Kind says what a finding is. The names are stored, so they never change.
type Kind string

// This is the one table of what each kind of finding does to a run: it fails it, leaves it undecided, or cannot change it.
// A finding on a load that the run does not require, or at which configs compete, acts on that load alone.
var (
	// What befell the run.
	RunInterrupted  = kind("interrupted", Interrupted)
	BadInput        = kind("bad_input", Undecided)
	Aborted         = kind("aborted", Undecided)
	OutOfBudget     = kind("out_of_budget", Undecided)
	ResultsLost     = kind("results_lost", Undecided)
	ShardLost       = kind("shard_lost", Undecided)
	NothingMeasured = kind("nothing_measured", Undecided)
	TestFailed      = kind("test_failed", Failed)

	// How a server, a load, a search or a comparison fell short.
	ServerFailed    = kind("server_failed", Failed)
	BaselineFailed  = kind("baseline_failed", Undecided)
	MissedSLO       = kind("missed_slo", Failed)
	ClassMissedSLO  = kind("class_missed_slo", Failed)
	QueueGrew       = kind("queue_grew", Failed)
	RequestsFailed  = kind("requests_failed", Failed)
	AssertionFailed = kind("assertion_failed", Failed)
	LoadUnfinished  = kind("load_unfinished", Undecided)
	CapacityTooLow  = kind("capacity_too_low", Failed)
	SearchUndecided = kind("search_undecided", Undecided)
	NoConfigHeld    = kind("no_config_held", Failed)
	NoConfigShown   = kind("no_config_shown", Undecided)
	GateFailed      = kind("gate_failed", Failed)
	GateUndecided   = kind("gate_undecided", Undecided)

	// Why a load's figures are not the server's.
	NoRequests      = kind("no_requests", Undecided)
	ClientLimit     = kind("client_limit", Undecided)
	ClientDelay     = kind("client_delay", Undecided)
	BehindSchedule  = kind("behind_schedule", Undecided)
	IdleSlots       = kind("idle_slots", Undecided)
	Buffered        = kind("buffered", Undecided)
	UnintendedCache = kind("unintended_cache", Undecided)
	RepeatedPrompts = kind("repeated_prompts", Undecided)
	ShortReplies    = kind("short_replies", Undecided)
	Unstreamed      = kind("unstreamed", Undecided)
	SingleEvent     = kind("single_event", Undecided)
	OtherDoubt      = kind("other_doubt", Undecided)

	// What else bears on reading a load.
	NearPass         = kind("near_pass", Passed)
	NearMiss         = kind("near_miss", Passed)
	TierUndecided    = kind("tier_undecided", Passed)
	WeakGroup        = kind("weak_group", Passed)
	ClassNotDrawn    = kind("class_not_drawn", Passed)
	NoTokenCount     = kind("no_token_count", Passed)
	Waited           = kind("waited", Passed)
	OverlappingTurns = kind("overlapping_turns", Passed)
	LateReads        = kind("late_reads", Passed)
	SomeBuffered     = kind("some_buffered", Passed)
	SomeRepeated     = kind("some_repeated", Passed)
	EarlyEnds        = kind("early_ends", Passed)
	EstimatedTPOT    = kind("estimated_tpot", Passed)
	EstimatedLengths = kind("estimated_lengths", Passed)
	OutsideTimings   = kind("outside_timings", Passed)
	CacheHits        = kind("cache_hits", Passed)
	ReasoningOnly    = kind("reasoning_only", Passed)
	Unstamped        = kind("unstamped", Passed)
	Retried          = kind("retried", Passed)
	OtherTraffic     = kind("other_traffic", Passed)
	UnreportedHits   = kind("unreported_hits", Passed)

	// What a verdict does not cover.
	OnlyBurst     = kind("only_burst", Passed)
	ShortEvidence = kind("short_evidence", Passed)
	HurriedSearch = kind("hurried_search", Passed)
	Stalled       = kind("stalled", Passed)
	Drifted       = kind("drifted", Passed)
	UnsentRows    = kind("unsent_rows", Passed)
	MissingRows   = kind("missing_requests", Passed)
	TwinConfigs   = kind("twin_configs", Passed)
	IdleLimit     = kind("idle_limit", Passed)
	Uncompared    = kind("uncompared", Passed)
	SidesDiffer   = kind("sides_differ", Passed)
	SpeedOnly     = kind("speed_only", Passed)
	WeakOutputs   = kind("weak_outputs", Passed)

	// What else happened in a run.
	Capped        = kind("capped", Passed)
	Unsampled     = kind("unsampled", Passed)
	Resent        = kind("resent", Passed)
	Reused        = kind("reused", Passed)
	ClockSkew     = kind("clock_skew", Passed)
	UnusedSetting = kind("unused_setting", Passed)
	Remark        = kind("remark", Passed)
)

var effects = map[Kind]Outcome{}

func kind(name Kind, effect Outcome) Kind {
	effects[name] = effect
	return name
}

// Kinds returns every kind of finding.
func Kinds() []Kind { return slices.Sorted(maps.Keys(effects)) }

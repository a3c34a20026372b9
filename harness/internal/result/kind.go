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
	MayHaveDied     = kind("may_have_died", Undecided)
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
	NotSized        = kind("not_sized", Undecided)
	NoConfigHeld    = kind("no_config_held", Failed)
	NoConfigShown   = kind("no_config_shown", Undecided)
	GateFailed      = kind("gate_failed", Failed)
	GateUndecided   = kind("gate_undecided", Undecided)

	// How a scenario fell short, apart from the SLO.
	OutageTooLong     = kind("outage_too_long", Failed)
	TooManyCut        = kind("too_many_cut", Failed)
	SlowRecovery      = kind("slow_recovery", Failed)
	NoRecovery        = kind("no_recovery", Failed)
	CancelledHeld     = kind("cancelled_held", Failed)
	CancelledServed   = kind("cancelled_served", Failed)
	SlowAfterCancel   = kind("slow_after_cancel", Failed)
	TooFewCancelled   = kind("too_few_cancelled", Undecided)
	CancelledTooShort = kind("cancelled_too_short", Undecided)
	ReleaseUnseen     = kind("release_unseen", Undecided)
	TakenOver         = kind("taken_over", Undecided)
	OutageUnseen      = kind("outage_unseen", Undecided)
	ActionFailed      = kind("action_failed", Undecided)
	ActionUnfinished  = kind("action_unfinished", Undecided)

	// How a soak fell short.
	SteadyGrowth   = kind("steady_growth", Failed)
	MissesGrew     = kind("misses_grew", Failed)
	GrowthSlowing  = kind("growth_slowing", Undecided)
	CacheMayFill   = kind("cache_may_fill", Undecided)
	GrowthUnclear  = kind("growth_unclear", Undecided)
	SoakTooShort   = kind("soak_too_short", Undecided)
	SoakRestarted  = kind("soak_restarted", Undecided)
	SoakSparse     = kind("soak_sparse", Undecided)
	SoakUnfinished = kind("soak_unfinished", Undecided)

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
	SharedServer    = kind("shared_server", Undecided)
	OtherDoubt      = kind("other_doubt", Undecided)

	// Why a load that met its SLO would not go on doing so.
	AllowanceEmptying = kind("allowance_emptying", Undecided)

	// Why a load does not show the long run.
	TooClose      = kind("too_close", Undecided)
	Unsteady      = kind("unsteady", Undecided)
	Drifting      = kind("drifting", Undecided)
	ClassUntested = kind("class_untested", Undecided)
	ClassUnsent   = kind("class_unsent", Undecided)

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
	UnevenShares     = kind("uneven_shares", Passed)

	// What a verdict does not cover.
	OnlyBurst     = kind("only_burst", Passed)
	ShortEvidence = kind("short_evidence", Passed)
	HurriedSearch = kind("hurried_search", Passed)
	ServedLength  = kind("served_length", Passed)
	Stalled       = kind("stalled", Passed)
	HadOutage     = kind("outage", Passed)
	CutStreams    = kind("cut_streams", Passed)
	Drifted       = kind("drifted", Passed)
	UnsentRows    = kind("unsent_rows", Passed)
	MissingRows   = kind("missing_requests", Passed)
	TwinConfigs   = kind("twin_configs", Passed)
	IdleLimit     = kind("idle_limit", Passed)
	Uncompared    = kind("uncompared", Passed)
	Unsaturated   = kind("unsaturated", Passed)
	SidesDiffer   = kind("sides_differ", Passed)
	SpeedOnly     = kind("speed_only", Passed)
	WeakOutputs   = kind("weak_outputs", Passed)

	// What else happened in a run.
	Capped         = kind("capped", Passed)
	Unsampled      = kind("unsampled", Passed)
	Resent         = kind("resent", Passed)
	Reused         = kind("reused", Passed)
	ClockSkew      = kind("clock_skew", Passed)
	PartialMetrics = kind("partial_metrics", Passed)
	UnusedSetting  = kind("unused_setting", Passed)
	Remark         = kind("remark", Passed)
)

// These kinds say why one part of a run came out as it did, and give that part its outcome.
var (
	// A metric of a gate or a trend.
	WithinThreshold = kind("within_threshold", Passed)
	Improved        = kind("improved", Passed)
	ExactWithin     = kind("exact_within", Passed)
	DriftWithin     = kind("drift_within", Passed)
	Regressed       = kind("regressed", Failed)
	ExactWorse      = kind("exact_worse", Failed)
	DriftWorse      = kind("drift_worse", Failed)
	NewFailures     = kind("new_failures", Failed)
	FailsMoreOften  = kind("fails_more_often", Failed)
	WorkShifted     = kind("work_shifted", Failed)
	MayFailMore     = kind("may_fail_more", Undecided)
	MayBeRestart    = kind("may_be_restart", Undecided)
	BothSidesFail   = kind("both_sides_fail", Undecided)
	TooFewSamples   = kind("too_few_samples", Undecided)
	NotSignificant  = kind("not_significant", Undecided)
	TooNoisy        = kind("too_noisy", Undecided)
	EveryRunFails   = kind("every_run_fails", Undecided)
	TooFewRuns      = kind("too_few_runs", Undecided)
	NoisySeries     = kind("noisy_series", Undecided)
	MayBeChance     = kind("may_be_chance", Undecided)
	MayBeMended     = kind("may_be_mended", Undecided)
	NotInLastRun    = kind("not_in_last_run", Undecided)
	LastRunUnlike   = kind("last_run_unlike", Undecided)
	OnlyFirstRun    = kind("only_first_run", Undecided)
	Unsettled       = kind("unsettled", Undecided)
	Unmended        = kind("unmended", Failed)
	NewSeries       = kind("new_series", Unchecked)
	Replaced        = kind("replaced", Unchecked)
	Discontinued    = kind("discontinued", Unchecked)

	// A gate or a trend, where no one metric decides it.
	LengthsUnlike     = kind("lengths_unlike", Undecided)
	ComparisonCut     = kind("comparison_cut", Undecided)
	LengthsChanged    = kind("lengths_changed", Undecided)
	LastLengthsUnlike = kind("last_lengths_unlike", Undecided)
	FellToZero        = kind("fell_to_zero", Undecided)
	LastRunUnusable   = kind("last_run_unusable", Undecided)
	LastRunFailed     = kind("last_run_failed", Failed)
	NoSeries          = kind("no_series", Undecided)
	NoneRegressed     = kind("none_regressed", Passed)

	// A probe. It may also have the finding of a load that did not hold.
	ProbeHeld      = kind("probe_held", Passed)
	ProbesHeld     = kind("probes_held", Passed)
	MissedAlone    = kind("missed_alone", Failed)
	ProbeTooShort  = kind("probe_too_short", Undecided)
	SentAlone      = kind("sent_alone", Measured)
	CompletionRate = kind("completion_rate", Measured)
	ProbeRefused   = kind("probe_refused", Measured)

	// A search.
	Bracketed      = kind("bracketed", Passed)
	Saturated      = kind("saturated", Passed)
	OnlyLowerBound = kind("only_lower_bound", Passed)
	NoRateHeld     = kind("no_rate_held", Failed)
	NoRateCanHold  = kind("no_rate_can_hold", Failed)
	NoRateJudged   = kind("no_rate_judged", Undecided)
	Outclassed     = kind("outclassed", Unchecked)

	// An output check, or one of its conditions.
	OutputsAgree     = kind("outputs_agree", Passed)
	AnswersLost      = kind("answers_lost", Failed)
	NaNLogProbs      = kind("nan_logprobs", Failed)
	Looping          = kind("looping", Failed)
	Garbled          = kind("garbled", Failed)
	TextDiffers      = kind("text_differs", Failed)
	ReasoningDiffers = kind("reasoning_differs", Failed)
	CallsDiffer      = kind("calls_differ", Failed)
	EndingsDiffer    = kind("endings_differ", Failed)
	PromptsShrank    = kind("prompts_shrank", Failed)
	Resized          = kind("resized", Failed)
	OutsideTopFive   = kind("outside_top_five", Failed)
	LogProbsDiffer   = kind("logprobs_differ", Failed)
	OpeningsDiffer   = kind("openings_differ", Failed)
	Reshaped         = kind("reshaped", Failed)
	Reordered        = kind("reordered", Failed)
	MeanDistance     = kind("mean_distance", Failed)
	OneDistance      = kind("one_distance", Failed)
	NormsDiffer      = kind("norms_differ", Failed)
	OtherPrompts     = kind("other_prompts", Undecided)
	OtherRoutes      = kind("other_routes", Undecided)
	TooFewAnswers    = kind("too_few_answers", Undecided)
	UnsteadyBaseline = kind("unsteady_baseline", Undecided)
	OneBaseStart     = kind("one_base_start", Undecided)
	FlatScores       = kind("flat_scores", Undecided)
	SideUnsampled    = kind("side_unsampled", Undecided)
	OutputCheckOff   = kind("output_check_off", Unchecked)
	NoBaseOutputs    = kind("no_base_outputs", Unchecked)
	NoNewOutputs     = kind("no_new_outputs", Undecided)
	OtherTemplate    = kind("other_template", Undecided)
	OtherModel       = kind("other_model", Undecided)
	OneSided         = kind("one_sided", Unchecked)
	OtherDay         = kind("other_day", Unchecked)
)

// These kinds only qualify the outcome of a part.
var (
	// Why a gate took no more samples, what its design does not cover, and how else its sides differ.
	SamplesSpent     = kind("samples_spent", Passed)
	BudgetTooSmall   = kind("budget_too_small", Passed)
	BaselineTooSmall = kind("baseline_too_small", Passed)
	BaselineTooNoisy = kind("baseline_too_noisy", Passed)
	CannotRestart    = kind("cannot_restart", Passed)
	CannotPass       = kind("cannot_pass", Passed)
	FewStoredRuns    = kind("few_stored_runs", Passed)
	StartedOnce      = kind("started_once", Passed)
	StoredAtOnce     = kind("stored_at_once", Passed)
	SetupDiffers     = kind("setup_differs", Passed)
	LengthsDiffer    = kind("lengths_differ", Passed)
	NewMetric        = kind("new_metric", Passed)
	TooGood          = kind("too_good", Passed)

	// What differs between a gate's two builds.
	VersionChanged = kind("version_changed", Passed)
	CommandChanged = kind("command_changed", Passed)
	SettingChanged = kind("setting_changed", Passed)
	SettingAdded   = kind("setting_added", Passed)
	SettingRemoved = kind("setting_removed", Passed)
	FileChanged    = kind("file_changed", Passed)

	// What the server's own figures say of a regression.
	MorePreemptions = kind("more_preemptions", Passed)
	FewerCacheHits  = kind("fewer_cache_hits", Passed)
	FewerAccepted   = kind("fewer_accepted", Passed)
	SmallerBatch    = kind("smaller_batch", Passed)
	LargerBatch     = kind("larger_batch", Passed)
	LongerPrefill   = kind("longer_prefill", Passed)
	LongerDecode    = kind("longer_decode", Passed)
	LongerQueue     = kind("longer_queue", Passed)
	Unexplained     = kind("unexplained", Passed)
	NoServerFigures = kind("no_server_figures", Passed)

	// What a trend left out, and where its series came, went or changed.
	NamedTwice       = kind("named_twice", Passed)
	NotARun          = kind("not_a_run", Passed)
	Undated          = kind("undated", Passed)
	NoBenchFile      = kind("no_bench_file", Passed)
	GoTestFailed     = kind("go_test_failed", Passed)
	NoResults        = kind("no_results", Passed)
	Incomplete       = kind("incomplete", Passed)
	CopiedRun        = kind("copied_run", Passed)
	OldFormula       = kind("old_formula", Passed)
	ConfigRenamed    = kind("config_renamed", Passed)
	ConfigsTakeTurns = kind("configs_take_turns", Passed)
	SetupChanged     = kind("setup_changed", Passed)
	NewSetup         = kind("new_setup", Passed)
	FirstMeasured    = kind("first_measured", Passed)
	LastMeasured     = kind("last_measured", Passed)
	NotInRun         = kind("not_in_run", Passed)
	NotInTrials      = kind("not_in_trials", Passed)
	OtherLengths     = kind("other_lengths", Passed)
	ZeroLeftOut      = kind("zero_left_out", Passed)

	// What limits a search's answer, or Tune's predictions.
	RateUnjudged     = kind("rate_unjudged", Passed)
	InFlightCap      = kind("in_flight_cap", Passed)
	MoreTime         = kind("more_time", Passed)
	SearchTimeSpent  = kind("search_time_spent", Passed)
	OtherSLO         = kind("other_slo", Passed)
	NoPredictions    = kind("no_predictions", Passed)
	ModelMissed      = kind("model_missed", Passed)
	PredictionMissed = kind("prediction_missed", Passed)

	// Why Tune searches a config, what a fit left out or assumed, and where a prediction leaves what was measured.
	ConfigRequired = kind("config_required", Passed)
	Unexplored     = kind("unexplored", Passed)
	Unpredictable  = kind("unpredictable", Passed)
	RatePredicted  = kind("rate_predicted", Passed)
	LoadsUnfit     = kind("loads_unfit", Passed)
	LoadsThinned   = kind("loads_thinned", Passed)
	SeqsUnstated   = kind("seqs_unstated", Passed)
	StepUnstated   = kind("step_unstated", Passed)
	OutOfRange     = kind("out_of_range", Passed)
	KVUnmeasured   = kind("kv_unmeasured", Passed)
	HitsUnmeasured = kind("hits_unmeasured", Passed)
)

var effects = map[Kind]Outcome{}

func kind(name Kind, effect Outcome) Kind {
	effects[name] = effect
	return name
}

// Kinds returns every kind of finding.
func Kinds() []Kind { return slices.Sorted(maps.Keys(effects)) }

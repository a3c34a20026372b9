package settings

import (
	"cmp"
	"slices"
	"strconv"
)

// Shard is this process's place among the clients of one run. Alone, it is 0 of 1.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

type shardVariables struct {
	Count int  `env:"SHARDS" is:"noplan" min:"1" max:"100000" example:"4"`
	Index *int `env:"SHARD" is:"noplan" example:"0"`
}

func readShard(f *faults, env environment, given layer) Shard {
	v := parse[shardVariables](f, given)
	found, indexName := env.scheduledShard()
	s := Shard{Index: found.Index, Count: cmp.Or(v.Count, found.Count)}
	if v.Index != nil {
		s.Index, indexName = *v.Index, prefix+"SHARD"
	}
	switch {
	case given.has("SHARDS") && v.Count == 0, given.has("SHARD") && v.Index == nil: // reported by parse
	case s.Count <= 1 && v.Index == nil:
	case s.Count == 0:
		f.addf("SLOBENCH_SHARD needs the number of shards (for example SLOBENCH_SHARDS=4)")
	case indexName == "":
		f.addf("SLOBENCH_SHARDS=%d needs to know which shard this is (for example SLOBENCH_SHARD=0)", s.Count)
	case s.Index < 0 || s.Index >= s.Count:
		f.addf("%s=%.40q: must be from 0 to %d, as there are %d shards", indexName, env[indexName], s.Count-1, s.Count)
	default:
		return s
	}
	return Shard{Count: 1}
}

// checkShards refuses several shards that have no directory or no server in common.
func (s Settings) checkShards(f *faults) {
	const lack = "this process is one of %d shards, which need %s; to run it alone, set SLOBENCH_SHARDS=1"
	if s.Shard.Count > 1 && !s.IsSet("OUT") {
		f.addf(lack, s.Shard.Count, "a directory that all of them see (for example SLOBENCH_OUT=/shared/run)")
	}
	notRunning := slices.ContainsFunc(s.Configs, func(c Config) bool { return c.URL == "" })
	if s.Shard.Count > 1 && notRunning && (s.Given.Servers || !s.IsSet("URL")) { // a faulty SLOBENCH_URL has been reported
		f.addf(lack, s.Shard.Count, "a running server to share (for example SLOBENCH_URL=http://node1:8000)")
	}
}

// scheduledShard returns what Slurm or Kubernetes says, and the variable that holds the index.
// An index that is no number is -1.
func (env environment) scheduledShard() (Shard, string) {
	index := func(name string) int {
		n, err := strconv.Atoi(env[name])
		if err != nil {
			return -1
		}
		return n
	}
	// A plain sbatch script has SLURM_PROCID and SLURM_NTASKS too, but runs only once.
	if tasks := index("SLURM_STEP_NUM_TASKS"); tasks > 1 {
		return Shard{Index: index("SLURM_PROCID"), Count: tasks}, "SLURM_PROCID"
	}
	if env["JOB_COMPLETION_INDEX"] != "" {
		return Shard{Index: index("JOB_COMPLETION_INDEX")}, "JOB_COMPLETION_INDEX"
	}
	return Shard{}, ""
}

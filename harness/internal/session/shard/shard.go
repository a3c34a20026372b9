// Package shard keeps the clients of one run in step through a directory that all of them see.
//
// Shard 0 leads and the others follow. Each process appends to a journal of its
// own, named at random, and polls those of its peers. That needs no lock and no
// timestamp of the file system, and of NFS only close-to-open consistency.
//
// Joining takes an exchange in which each side repeats the other's random name,
// so no file of an earlier launch can pass for a live peer:
//
//	leader                        follower
//	invite(follower's name)   →
//	                          ←   join(leader's name)
//	roster                    →
//
// Then, for each load:
//
//	order                     →
//	                          ←   ready
//	ping                      →                    (several times, to compare clocks)
//	                          ←   pong
//	start                     →
//	                          ←   record, ...
//	enough                    →                    (if a load that grows is decided)
//	                          ←   record, ..., done
//
// The leader's last word is end, and a follower's is left.
package shard

import (
	"context"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
)

// Options place one process among the clients of a run.
type Options struct {
	Dir          string // holds the journals and nothing else
	Index, Count int
	// Timeout bounds the wait for a peer to join or to answer. A peer that is
	// silent for a quarter of it, and at least two seconds, is taken for dead.
	Timeout time.Duration
	// Now reads this machine's wall clock. Timeouts never depend on it.
	Now func() time.Time
}

func (o Options) silence() time.Duration { return max(o.Timeout/4, 2*time.Second) }

// Owner returns which of count shards sends an arrival.
func Owner(index, count int) int { return index % count }

// An Order describes a load, and what a follower must agree with to send its share. It holds no secret.
type Order struct {
	Config string      `json:"config"`
	Spec   result.Spec `json:"spec"`
	Nonce  uint64      `json:"nonce"`
	Tokens []int64     `json:"tokens,omitempty"` // what each shard may spend; empty if there is no cap

	Version  string            `json:"version"`
	Settings settings.Settings `json:"settings"`
	Workload string            `json:"workload"`
	Server   result.Server     `json:"server"`
}

// A Report is what the records of a share do not say.
type Report struct {
	Peak    int   `json:"peak"`    // the most requests in flight at once
	Tokens  int64 `json:"tokens"`  // spent against the cap
	Refused bool  `json:"refused"` // the cap cut it short
}

// A Share sends one shard's part of a load, whose time 0 is at origin, and
// returns once that has drained or ctx has ended. Its arrivals end early if enough is closed. It calls emit from one goroutine.
type Share func(ctx context.Context, origin time.Time, enough <-chan struct{}, emit func(record.Request)) Report

// An Ending is how the leader's run ended.
type Ending struct {
	Status   result.Outcome `json:"status"` // empty if the suite was skipped
	BadInput bool           `json:"bad_input,omitempty"`
	Reason   string         `json:"reason,omitempty"`
}

// How often journals are read: quickly while clocks are compared, since the delay is the measurement's doubt.
const (
	slowPoll  = 50 * time.Millisecond
	quickPoll = time.Millisecond
)

// schema is the version of a journal. Its first line says it.
const schema = "slobench-shard-v1"

type kind string

const (
	// From either side.
	kindHello kind = "hello" // Text is the schema
	kindBeat  kind = "beat"

	// From the leader.
	kindInvite kind = "invite" // Text names a follower's journal
	kindRoster kind = "roster" // Names are the journals of those that take part
	kindOrder  kind = "order"
	kindPing   kind = "ping"
	kindStart  kind = "start"  // Times has the origin for each shard, on that shard's clock
	kindEnough kind = "enough" // a load that grows is decided
	kindCancel kind = "cancel"
	kindEnd    kind = "end"

	// From a follower.
	kindJoin   kind = "join" // Text names the leader's journal; Index and Count are the follower's
	kindReady  kind = "ready"
	kindPong   kind = "pong" // Time is when the ping was read
	kindRecord kind = "record"
	kindDone   kind = "done"
	kindFault  kind = "fault" // Text completes a sentence that opens with the shard's name
	kindLeft   kind = "left"
)

// A message is one line of a journal. Its kind says which other fields it has.
type message struct {
	Kind   kind           `json:"kind"`
	Text   string         `json:"text,omitempty"`
	Index  int            `json:"index,omitempty"`
	Count  int            `json:"count,omitempty"`
	Names  []string       `json:"names,omitempty"`
	Time   time.Time      `json:"time,omitzero"`
	Times  []time.Time    `json:"times,omitempty"`
	Order  *Order         `json:"order,omitempty"`
	Record record.Request `json:"record,omitzero"`
	Report Report         `json:"report,omitzero"`
	Ending Ending         `json:"ending,omitzero"`
}

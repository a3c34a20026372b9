package shard

import (
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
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
	kindStart  kind = "start" // Times has the origin for each shard, on that shard's clock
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

package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MarkerLife is how long the mark of a deleted row stays. A node that is
// cut off for longer must start afresh.
const MarkerLife = time.Hour

// bucket is a JetStream key-value store whose keys are "table.row". It writes
// with plain publishes, as the KV client neither returns the revision of a
// delete nor lets one key guard another.
type bucket struct {
	broker  *Broker
	stream  string
	prefix  string
	changes string // the subjects on which its leader republishes every write

	// batching lets one batch be staged at a time, as JetStream refuses past fifty.
	batching sync.Mutex
}

func (b *Broker) openBucket(ctx context.Context, name string) (*bucket, error) {
	opened := &bucket{broker: b, stream: bucketPrefix + name, prefix: "$KV." + name + ".", changes: "changed." + name + ".>"}
	_, err := b.EnsureStream(ctx, jetstream.StreamConfig{
		Name: opened.stream, Subjects: []string{opened.prefix + ">"}, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
		AllowRollup: true, DenyDelete: true, AllowDirect: true, AllowAtomicPublish: true,
		AllowMsgTTL: true, SubjectDeleteMarkerTTL: MarkerLife,
		RePublish: &jetstream.RePublish{Source: opened.prefix + ">", Destination: opened.changes},
	})
	return opened, err
}

func rowKey(table, row string) string { return table + "." + token(row) }

// split returns the table and the row that a subject stands for.
func (b *bucket) split(subject string) (table, row string, err error) {
	table, encoded, _ := strings.Cut(strings.TrimPrefix(subject, b.prefix), ".")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	return table, string(decoded), err
}

// guard makes a write depend on a key's revision; zero means that it is absent.
// Without a key, it always holds.
type guard struct {
	key      string
	revision uint64
}

// errStale reports a write whose guard did not hold.
var errStale = errors.New("the row has changed")

// write is a change to one key: its value as JSON, or none to delete it.
type write struct {
	key   string
	value []byte
	guard guard
}

func newWrite[T any](key string, value *T, g guard) (w write, err error) {
	if w = (write{key: key, guard: g}); value != nil {
		w.value, err = json.Marshal(value, jsontext.PreserveRawStrings(true))
	}
	if len(w.value) > MaxStored {
		err = fmt.Errorf("store %s: %d bytes are too many for one row", key, len(w.value))
	}
	return w, err
}

// put stores a value, or deletes the key if value is nil, and returns the new revision.
func put[T any](ctx context.Context, b *bucket, key string, value *T, g guard) (uint64, error) {
	w, err := newWrite(key, value, g)
	if err != nil {
		return 0, err
	}
	return b.commit(ctx, w)
}

// commit makes all the writes or none, and returns the revision of the last.
func (b *bucket) commit(ctx context.Context, writes ...write) (uint64, error) {
	if len(writes) > 1 {
		b.batching.Lock()
		defer b.batching.Unlock()
	}
	revision, err := b.broker.Commit(ctx, len(writes), func(i int, msg *nats.Msg) {
		w := writes[i]
		msg.Subject, msg.Data = b.prefix+w.key, w.value
		if w.guard.key != "" {
			msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, decimal(w.guard.revision))
		}
		if w.guard.key != "" && w.guard.key != w.key {
			msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, b.prefix+w.guard.key)
		}
		if w.value == nil {
			msg.Header.Set("KV-Operation", "DEL")
			msg.Header.Set(jetstream.MsgTTLHeader, MarkerLife.String())
		}
	})
	if IsStale(err) {
		return 0, errStale
	}
	if err != nil {
		return 0, fmt.Errorf("store %s: %w", writes[0].key, err)
	}
	return revision, nil
}

// revision asks the stream's leader for a key's revision, which is zero if the
// key is absent and no mark of its deletion is left.
func (b *bucket) revision(ctx context.Context, key string) (uint64, error) {
	revision, err := b.broker.Last(ctx, b.stream, b.prefix+key)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", key, err)
	}
	return revision, nil
}

// IsStale reports whether JetStream refused a write because the sequence that
// it expected was not the last.
func IsStale(err error) bool {
	const wrongLastSequenceInCluster = 10164
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == wrongLastSequenceInCluster)
}

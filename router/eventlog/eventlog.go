// Package eventlog is the durable log of notifications, in partitions that are
// JetStream streams.
//
// Append returns once its records are synced to disk, all of them or none.
// Appends that wait at the same moment share one commit; none waits for a
// group to fill. A record whose id is in the duplicate window is not stored
// again. A full log refuses records and never discards any before their time.
//
// Read is the one way out, for the tail and for history alike. It gives
// entries in order of sequence, and says when retention has overtaken the
// reader. A slow reader holds nobody up.
//
// In a cluster any node appends and reads, and each keeps its own index. A node
// may be a moment behind another; Latest waits that out.
package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/cluster"
)

// Config sets up a log.
type Config struct {
	Broker *broker.Broker
	Node   *cluster.Node // one that runs alone unless given
	Log    *slog.Logger
	Now    func() time.Time

	// Dir holds the index, which can be rebuilt from the streams.
	Dir string

	Partitions   int
	Retention    time.Duration
	Budget       int64 // bytes in all partitions
	PartyBudget  int64 // bytes of one publisher
	CursorSecret [32]byte

	AuditRetention time.Duration
	AuditBudget    int64

	// Committed, if set, is told of each commit, on the goroutine of its writer.
	Committed func(partition, records int, took time.Duration, err error)
}

// AuditPartition holds every party's audit trail, under a retention and budget
// of its own. The other partitions are numbered from 1.
const AuditPartition = 0

// Log is the set of partitions.
type Log struct {
	Partitions []*Partition

	config  Config
	cursors *cursors
	budget  *budget
	loading chan struct{} // holds a token for each load under way
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	erasing  *semaphore.Weighted // see KeepWhole
	erasures *broker.Table[erasure]
	cuts     *broker.Table[cut]
}

// Open opens or creates the partitions and starts their writers.
func Open(ctx context.Context, config Config) (*Log, error) {
	if _, err := config.Broker.Stream(ctx, streamName(config.Partitions+1)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, errors.Join(err, fmt.Errorf("--partitions is %d, but the store has more, and their number can only grow; give the number that it was served with", config.Partitions))
	}
	config.Node = cmp.Or(config.Node, &cluster.Node{})
	l := &Log{config: config, cursors: newCursors(config.CursorSecret), budget: newBudget(config, config.Budget), loading: make(chan struct{}, broker.MaxFetches)}
	l.erasing = semaphore.NewWeighted(1)
	for number := range config.Partitions + 1 {
		p, err := l.openPartition(ctx, number)
		if err != nil {
			return nil, fmt.Errorf("open partition %d: %w", number, err)
		}
		l.Partitions = append(l.Partitions, p)
	}
	l.life, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, p := range l.Partitions {
		l.running.Go(func() { p.write(l.life) })
		l.running.Go(func() { p.keepUp(l.life) })
	}
	return l, nil
}

// Close finishes the commits under way, and refuses the appends that wait.
func (l *Log) Close() {
	l.stop()
	l.running.Wait()
	if err := l.Settle(l.life); err != nil {
		l.config.Log.Warn("the journal is left for the next start", "error", err)
	}
}

func streamName(partition int) string { return "LOG_" + strconv.Itoa(partition) }

func (l *Log) openPartition(ctx context.Context, number int) (*Partition, error) {
	// One subject for all: JetStream's own index costs memory for each subject,
	// and still scans for a subtree, so the log keeps an index of its own.
	subject := "log." + strconv.Itoa(number)
	retention, budget, cached := l.config.Retention, l.budget, cacheBytes
	if number == AuditPartition {
		retention, budget, cached = l.config.AuditRetention, newBudget(l.config, l.config.AuditBudget), auditCacheBytes
	}
	metadata := map[string]string{} // of a new stream
	if err := (&epochs{Current: rand.Uint32()}).write(metadata); err != nil {
		return nil, err
	}
	stream, err := l.config.Broker.EnsureStream(ctx, jetstream.StreamConfig{
		Name: streamName(number), Subjects: []string{subject},
		MaxAge: retention, Discard: jetstream.DiscardNew,
		// No limit, but it halves the blocks, of which JetStream loads a whole one for any message.
		MaxMsgsPerSubject:  math.MaxInt64,
		AllowAtomicPublish: true, AllowDirect: true, Metadata: metadata,
	})
	if err != nil {
		return nil, err
	}
	p := &Partition{
		Number: number, log: l, subject: subject, retention: retention, budget: budget, cache: cache{limit: cached},
		arrived: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	p.damaged.Interval = time.Minute
	if err := p.epochs.read(stream.CachedInfo().Config.Metadata); err != nil {
		return nil, err
	}
	p.joinNodes(l.config.Node)
	state := stream.CachedInfo().State
	p.first.Store(max(state.FirstSeq, 1))
	last, err := p.openJournal(ctx, state.LastSeq)
	if err != nil {
		return nil, err
	}
	p.index, err = openIndex(filepath.Join(l.config.Dir, strconv.Itoa(number)), stream.CachedInfo().Created, p.Start(), last, l.config.Log)
	if err != nil {
		return nil, err
	}
	p.end.Store(p.index.end())
	for _, s := range p.index.segments {
		budget.charge(s.Bytes, 1)
	}
	return p, p.upkeep(ctx)
}

package eventlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/broker"
)

const (
	// A group of up to journalGroup bytes goes through the journal, which is
	// settled before it passes journalBytes.
	journalGroup = 256 << 10
	journalBytes = 1 << 20
)

// journal spares a router that runs alone most of its atomic batches, each of
// which costs seven syncs. A group of frames is stored in it as one message, with
// one sync, and is then as safe as in the log. Settling moves many groups there
// in one batch. A cluster needs none, as Raft syncs a batch once.
//
// The partition's writing guards it.
type journal struct {
	stream jetstream.Stream // nil in a cluster

	frames [][]byte // that the log's stream lacks
	bytes  int
	first  atomic.Uint64 // the sequence of the first of them, or zero
	used   bool          // the stream may hold messages

	// A write that failed may have been stored, under the sequences that the next
	// will take. That one must go to the log, which refuses it if so.
	inDoubt bool
}

func journalName(partition int) string { return broker.JournalPrefix + strconv.Itoa(partition) }

// Settle returns once the partitions' own streams have all that was answered before.
func (l *Log) Settle(ctx context.Context) error {
	for _, p := range l.Partitions {
		if err := p.settleNow(ctx); err != nil {
			return err
		}
	}
	return nil
}

// openJournal settles what a crash has left, given the log's last sequence, and returns the new one.
func (p *Partition) openJournal(ctx context.Context, last uint64) (_ uint64, err error) {
	b, j, name := p.log.config.Broker, &p.journal, journalName(p.Number)
	if b.Clustered() {
		return last, nil
	}
	if j.stream, err = b.EnsureStream(ctx, jetstream.StreamConfig{Name: name, AllowDirect: true, Subjects: []string{name}}); err != nil {
		return 0, err
	}
	state := j.stream.CachedInfo().State
	err = b.Scan(ctx, broker.Range{Stream: name, From: state.FirstSeq}, state.LastSeq, func(m broker.Message) error {
		for packed := m.Data; len(packed) > 0; {
			var frame []byte
			if frame, packed = cutFrame(packed); seqOf(frame) > last {
				p.recoverFrame(frame, last+uint64(len(j.frames))+1)
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	j.used = state.Msgs > 0
	return last + uint64(len(j.frames)), p.settle(ctx)
}

// recoverFrame takes a frame back into the journal, as the next. It has another
// sequence only if damage has cut the log short.
func (p *Partition) recoverFrame(frame []byte, next uint64) {
	if seqOf(frame) != next {
		p.damaged.Do(func() {
			p.log.config.Log.Error("the store is damaged: notifications before the journal's are lost", "partition", p.Number, "from", next, "to", seqOf(frame)-1)
		})
		binary.BigEndian.PutUint64(frame, next)
	}
	p.journal.add(frame)
}

// expireLate removes what has outlived retention. JetStream counts from when it
// got a message, which for one that a crash left in the journal is the next start.
func (p *Partition) expireLate(ctx context.Context) error {
	if p.journal.stream == nil {
		return nil
	}
	expired := p.index.storedBefore(time.Now().Add(-p.retention))
	if expired <= p.Start() {
		return nil
	}
	stream, err := p.log.config.Broker.Stream(ctx, streamName(p.Number))
	if err != nil {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSequence(expired+1)); err != nil {
		return err
	}
	p.expireBefore(expired + 1)
	return nil
}

func (j *journal) add(frames ...[]byte) {
	j.frames, j.bytes = append(j.frames, frames...), j.bytes+bytesOf(frames)
	j.first.Store(seqOf(j.frames[0]))
}

// keep is commit, by way of the journal where that takes fewer syncs.
func (p *Partition) keep(ctx context.Context, end uint64, frames [][]byte) (err error) {
	j, bytes := &p.journal, bytesOf(frames)
	direct := j.stream == nil || j.inDoubt || bytes > journalGroup || len(j.frames)+len(frames) == 1
	if direct || j.bytes+bytes > journalBytes || len(j.frames)+len(frames) > MaxGroup {
		if err := p.settle(ctx); err != nil {
			return err
		}
	}
	if direct {
		err = p.commit(ctx, end, frames)
	} else {
		j.used = true
		_, err = p.log.config.Broker.Commit(ctx, 1, func(_ int, msg *nats.Msg) {
			msg.Subject, msg.Data = journalName(p.Number), appendFrames(make([]byte, 0, bytes+4*len(frames)), frames...)
		})
		if err == nil {
			j.add(frames...)
		}
	}
	j.inDoubt = err != nil
	return err
}

func (p *Partition) settleNow(ctx context.Context) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	return p.settle(ctx)
}

// settle moves the journal's frames to the log, and empties it. A caller that
// hangs up does not break it off, as that would leave the log in doubt.
func (p *Partition) settle(ctx context.Context) error {
	j := &p.journal
	if !j.used {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if len(j.frames) > 0 {
		end := j.first.Load() - 1
		if err := p.commit(ctx, end, j.frames); err != nil {
			// This try or an earlier one may have been stored all the same.
			if last, _ := p.look(ctx); last < end+uint64(len(j.frames)) {
				j.inDoubt = true
				return fmt.Errorf("settle the journal: %w", err)
			}
		}
		j.frames, j.bytes = nil, 0
		j.first.Store(0)
	}
	if err := j.stream.Purge(ctx); err != nil {
		return fmt.Errorf("empty the journal: %w", err)
	}
	j.used = false
	return nil
}

// settled returns how far the log's stream can be read from one sequence towards
// another. It settles the journal if that has the first.
func (p *Partition) settled(ctx context.Context, from, to uint64) (uint64, error) {
	switch first := p.journal.first.Load(); {
	case first == 0:
		return to, nil
	case from < first:
		return min(to, first-1), nil
	}
	return to, p.settleNow(ctx)
}

package bulk

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/operations"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// A chunk is one commit, and ends at these sizes so that others' publishes wait little.
	chunkRecords = 1000
	chunkBytes   = 2 << 20

	// maxRecord leaves room for what the log adds.
	maxRecord = broker.MaxStored - 1<<10
)

// importPlace is an import's checkpoint, beside its progress.
type importPlace struct {
	// After is a position that the log had before the next chunk could be in it.
	After uint64 `json:"after"`
	Begun bool   `json:"begun,omitzero"`
}

type importTask = operations.Task[none, importPlace]

// Import reads a payload to its end, keeps of it what the channel would, and
// submits the operation that appends that. One bad event refuses it all.
func (s *Service) Import(ctx context.Context, caller authz.Caller, owner, name string, timing wire.Timing, payload publish.Payload) (wire.Operation, error) {
	if err := s.config.Publisher.May(caller, owner, name); err != nil {
		return wire.Operation{}, err
	}
	order := &operations.Order[none, importPlace]{Timing: timing}
	order.Upload = func(spool io.Writer) error {
		return s.config.Publisher.Prepare(ctx, caller, owner, name, payload, s.config.Import, func(r *notification.Record) error {
			order.Total++
			return spoolRecord(spool, r, order.Total)
		})
	}
	order.Admitted = func() error {
		channel := s.config.Registry.Tree.Resolve(owner, name)
		if channel.Channel == nil {
			return registry.NoChannel(owner, name)
		}
		order.Object = objectOf(channel.Channel)
		return nil
	}
	return s.imports.Submit(ctx, caller, order)
}

// spoolRecord writes a record after its length.
func spoolRecord(spool io.Writer, r *notification.Record, position int64) error {
	encoded, err := r.Encode()
	if err != nil {
		return err
	}
	if len(encoded) > maxRecord {
		return problem.TooLarge.New("event %d would be stored as %s; the limit is %s", position, humanize.IBytes(uint64(len(encoded))), humanize.IBytes(maxRecord))
	}
	_, err = spool.Write(append(binary.AppendUvarint(nil, uint64(len(encoded))), encoded...))
	return err
}

func (s *Service) runImport(ctx context.Context, t *importTask) error {
	owner, name := channelOf(t.Object)
	channel := s.config.Registry.Tree.Resolve(owner, name)
	if channel.Channel == nil {
		return registry.NoChannel(owner, name)
	}
	upload, err := t.Upload(ctx)
	if err != nil {
		return err
	}
	spool, partition := bufio.NewReader(upload), s.config.Log.Partitions[channel.Partition]
	if err := skipRecords(spool, t.Progress.Done); err != nil {
		return err
	}
	for resumed := t.Checkpoint.Begun; t.Progress.Done < t.Progress.Total; resumed = false {
		began, done := time.Now(), t.Progress.Done
		if err := s.importChunk(ctx, t, spool, partition, resumed); err != nil {
			return cmp.Or(err, t.Log(ctx, "Stopped after %d of %d events, which stay published", t.Progress.Done, t.Progress.Total))
		}
		if t.Progress.Done < t.Progress.Total {
			_ = await.Pause(ctx, time.Duration(t.Progress.Done-done)*time.Second/time.Duration(s.config.ImportRate)-time.Since(began)) // the next chunk looks at ctx
		}
	}
	return t.Log(ctx, "Stored %d events; %d had been published before", t.Progress.Done-t.Progress.Repeated, t.Progress.Repeated)
}

func (s *Service) importChunk(ctx context.Context, t *importTask, spool *bufio.Reader, partition *eventlog.Partition, resumed bool) error {
	chunk, err := readChunk(spool, t.Progress.Total-t.Progress.Done)
	size, repeated := len(chunk), 0
	switch {
	case err != nil:
	case resumed:
		chunk, err = notStored(ctx, t, partition, chunk)
	default: // this also saves that the chunk before is done
		t.Checkpoint = importPlace{After: partition.End(), Begun: true}
		err = t.Save(ctx)
	}
	if err == nil && len(chunk) > 0 {
		owner, name := channelOf(t.Object)
		err = patiently(ctx, func() (err error) {
			if err = s.mayWork(ctx, t.Caller); err == nil {
				repeated, err = s.config.Publisher.Store(ctx, t.Caller, owner, name, chunk)
			}
			return err
		})
	}
	if err == nil {
		t.Progress.Done, t.Progress.Repeated = t.Progress.Done+int64(size), t.Progress.Repeated+int64(repeated)
	}
	return err
}

// notStored leaves out of a chunk what went into the log just before a crash.
// The duplicate window would not tell after a long outage.
func notStored(ctx context.Context, t *importTask, partition *eventlog.Partition, chunk []*subscriptions.Entry) ([]*subscriptions.Entry, error) {
	stored := make(map[string]bool, len(chunk))
	for _, e := range chunk {
		stored[e.ID] = false
	}
	q := eventlog.Query{After: t.Checkpoint.After, Until: eventlog.ToLatest}
	q.Owner, q.Channel = channelOf(t.Object)
	_, err := partition.Read(ctx, q, func(e *subscriptions.Entry) bool {
		if _, ours := stored[e.ID]; ours {
			stored[e.ID] = true
		}
		return true
	})
	return slices.DeleteFunc(chunk, func(e *subscriptions.Entry) bool { return stored[e.ID] }), err
}

func readChunk(spool *bufio.Reader, left int64) (chunk []*subscriptions.Entry, err error) {
	for bytes := 0; int64(len(chunk)) < min(left, chunkRecords) && bytes < chunkBytes; {
		size, err := binary.ReadUvarint(spool)
		if err != nil {
			return nil, err
		}
		encoded, e := make([]byte, size), new(subscriptions.Entry)
		if _, err = io.ReadFull(spool, encoded); err == nil {
			err = e.Decode(encoded)
		}
		if err != nil {
			return nil, err
		}
		chunk, bytes = append(chunk, e), bytes+len(encoded)
	}
	return chunk, nil
}

func skipRecords(spool *bufio.Reader, n int64) error {
	for range n {
		size, err := binary.ReadUvarint(spool)
		if err == nil {
			_, err = spool.Discard(int(size))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

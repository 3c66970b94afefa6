package bulk

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/operations"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// maxOverwritten is the size of the largest purge that overwrites what it
	// erases, which costs a block of the store for each notification.
	maxOverwritten = 1000

	// One step erases so many notifications, or fewer large ones.
	stepOverwriting = 50
	stepDeleting    = 2000
	stepBytes       = 8 << 20
)

// purgePlace is a purge's checkpoint: what lies between After and Until is
// hidden, and has yet to be erased.
type purgePlace struct {
	Partition int    `json:"partition"`
	Hidden    bool   `json:"hidden,omitzero"`
	Counted   bool   `json:"counted,omitzero"`
	After     uint64 `json:"after,omitzero"`
	Until     uint64 `json:"until,omitzero"`
}

type purgeTask = operations.Task[wire.Purge, purgePlace]

// Purge submits the purge of one of the caller's channels and its daughters.
// Unless it sleeps first, the notifications are hidden when it returns.
func (s *Service) Purge(ctx context.Context, caller authz.Caller, owner, name string, in wire.Purge) (wire.Operation, error) {
	channel, err := s.config.Registry.Owned(caller.Party, owner, name, "purge it")
	if err == nil && channels.Reserved(name) {
		err = problem.Forbidden.New("channels whose names begin with _ are the router's, and cannot be purged")
	}
	if err == nil && in.All != in.Before.IsZero() {
		err = problem.In("before", `give a time, or else "all":true to purge every notification`)
	}
	if err := cmp.Or(err, s.checkBefore(in)); err != nil {
		return wire.Operation{}, err
	}
	order := &operations.Order[wire.Purge, purgePlace]{
		Timing: in.Timing, Object: objectOf(channel.Channel), Parameters: wire.Purge{Before: in.Before}, Checkpoint: purgePlace{Partition: channel.Partition},
	}
	if !in.StartAfter.After(s.config.Now()) {
		order.Admitted = func() error {
			if err := s.checkNoExport(owner, name); err != nil {
				return err
			}
			return s.hide(ctx, caller, order.Object, in.Before, &order.Checkpoint)
		}
	}
	return s.purges.Submit(ctx, caller, order)
}

// checkBefore refuses a time that is still to come at the start: a slip in the year would purge everything.
func (s *Service) checkBefore(in wire.Purge) error {
	if in.Before.After(s.config.Now().Add(time.Minute)) && in.Before.After(in.StartAfter) {
		return problem.In("before", "that time is still to come; give a past one")
	}
	return nil
}

// checkNoExport keeps a purge from emptying an export that was asked for first.
func (s *Service) checkNoExport(owner, name string) error {
	for _, object := range s.exports.Unfinished(owner) {
		if _, exported := channelOf(object); channels.Within(name, exported) || channels.Within(exported, name) {
			return problem.Conflict.New("channel %s is being exported; purge once that has ended", exported)
		}
	}
	return nil
}

func (s *Service) hide(ctx context.Context, caller authz.Caller, channel operations.Object, before time.Time, place *purgePlace) (err error) {
	partition := s.config.Log.Partitions[place.Partition]
	if before.IsZero() {
		place.Until, err = partition.Latest(ctx)
	} else {
		place.Until, err = partition.Before(ctx, before)
	}
	if err != nil {
		return err
	}
	_, name := channelOf(channel)
	place.Until, err = s.config.Approval.Hide(ctx, approval.Hiding{Caller: caller, Name: name, ChannelID: channel.Ref, Position: place.Until})
	place.Hidden = err == nil
	return err
}

func (s *Service) runPurge(ctx context.Context, t *purgeTask) error {
	if err := s.beginPurge(ctx, t); err != nil {
		return err
	}
	partition, overwrite, size := s.config.Log.Partitions[t.Checkpoint.Partition], true, stepOverwriting
	if t.Progress.Total > maxOverwritten {
		overwrite, size = false, stepDeleting
	}
	for t.Checkpoint.After < t.Checkpoint.Until {
		var step []*subscriptions.Entry
		bytes := 0
		reached, err := s.eachHidden(ctx, t, func(e *subscriptions.Entry) bool {
			step, bytes = append(step, e), bytes+e.Size
			return len(step) < size && bytes < stepBytes
		})
		if err == nil && len(step) > 0 {
			err = partition.Erase(ctx, step, overwrite)
		}
		if err != nil {
			return err
		}
		t.Checkpoint.After, t.Progress.Done = reached, t.Progress.Done+int64(len(step))
		if err := t.Save(ctx); err != nil {
			return err
		}
	}
	// A step that was cut short has erased some that were not counted.
	if t.Progress.Done = t.Progress.Total; overwrite {
		return t.Log(ctx, "Erased %d notifications", t.Progress.Done)
	}
	return t.Log(ctx, "Erased %d notifications; past %d they are not overwritten, so the store's files may hold their bytes until retention ends", t.Progress.Done, maxOverwritten)
}

// beginPurge hides what a purge that has slept is for, and counts what is hidden.
func (s *Service) beginPurge(ctx context.Context, t *purgeTask) error {
	if t.Checkpoint.Counted {
		return nil
	}
	if !t.Checkpoint.Hidden {
		if err := s.mayWork(ctx, t.Caller); err != nil {
			return err
		}
		if err := cmp.Or(s.hide(ctx, t.Caller, t.Object, t.Parameters.Before, &t.Checkpoint), t.Save(ctx)); err != nil {
			return err
		}
	}
	t.Progress.Total = 0
	if _, err := s.eachHidden(ctx, t, func(*subscriptions.Entry) bool {
		t.Progress.Total++
		return true
	}); err != nil {
		return err
	}
	t.Checkpoint.Counted = true
	return cmp.Or(t.Save(ctx), s.config.Log.ForgetErasures(ctx))
}

// eachHidden visits what a purge has yet to erase, and returns how far it came.
// That includes what is left of deleted channels with the same names.
func (s *Service) eachHidden(ctx context.Context, t *purgeTask, visit func(*subscriptions.Entry) bool) (uint64, error) {
	q := eventlog.Query{After: t.Checkpoint.After, Until: t.Checkpoint.Until}
	q.Owner, q.Channel = channelOf(t.Object)
	reach, err := s.config.Log.Partitions[t.Checkpoint.Partition].Read(ctx, q, func(e *subscriptions.Entry) bool {
		return e.Owner != q.Owner || !channels.Within(e.Channel, q.Channel) || e.Broadcast || visit(e)
	})
	return reach.Position, err
}

// PurgeLog submits the removal of everyone's notifications from before a time.
func (s *Service) PurgeLog(ctx context.Context, caller authz.Caller, in wire.Purge) (wire.Operation, error) {
	if in.Before.IsZero() {
		return wire.Operation{}, problem.In("before", "give the time before which every party's notifications are to go")
	}
	if err := s.checkBefore(in); err != nil {
		return wire.Operation{}, err
	}
	return s.cuts.Submit(ctx, caller, &operations.Order[wire.Purge, none]{Timing: in.Timing, Parameters: wire.Purge{Before: in.Before}})
}

func (s *Service) runCut(ctx context.Context, t *operations.Task[wire.Purge, none]) error {
	removed, err := s.config.Log.Cut(ctx, t.Parameters.Before)
	if err != nil {
		return err
	}
	s.config.Trail.Record(ctx, "log.purged", wire.Notice{By: t.Caller.Party, Reason: "all from before " + t.Parameters.Before.UTC().Format(time.RFC3339)}, s.config.Trail.Router)
	t.Progress.Done, t.Progress.Total = int64(removed), int64(removed)
	return s.config.Log.ForgetErasures(ctx)
}

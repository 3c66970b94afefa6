package approval

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const heldByRestore = "the router was restored from a backup, and the owner has yet to confirm this grant"

// SuspendRestored takes all that owners have allowed others out of force, until
// they confirm it: a backup cannot know what they revoked after it was taken.
// It returns the number of grants on hold. With the same id it can be repeated.
func (s *Service) SuspendRestored(ctx context.Context, id string, taken time.Time) (suspended int, err error) {
	var ids []string
	grants := map[string]int{} // by owner; has each that must confirm
	for id, sub := range s.registry.Subscriptions.From("") {
		if ids = append(ids, id); letsAnotherRead(sub) {
			grants[sub.Owner]++
			suspended++
		}
	}
	for _, channel := range s.registry.Channels.From("") {
		if len(channel.Publishers) > 0 || channel.PublishKey != "" || len(channel.Settings().Policy) > 0 {
			grants[channel.Owner] += 0
		}
	}
	for _, owner := range s.config.OtherOwners() {
		grants[owner] += 0
	}
	if err := s.updateAll(ctx, ids, s.suspendRestored); err != nil {
		return 0, err
	}
	if _, err := s.setUnconfirmed(ctx, slices.Collect(maps.Keys(grants)), true); err != nil {
		return 0, err
	}
	s.tellOwners(ctx, id, taken, grants)
	return suspended, nil
}

// letsAnotherRead leaves out a mirror, whose owner decides on another router.
func letsAnotherRead(sub *subscriptions.Subscription) bool {
	return !sub.Own() && sub.Mirror == nil && sub.Grant != nil && (!sub.Ended() || sub.KeepsLog)
}

func (s *Service) suspendRestored(sub *subscriptions.Subscription) (changed bool) {
	if scope := s.registry.Scope(sub.ID); scope != nil && sub.RestoredScope == 0 {
		sub.RestoredScope, changed = scope.Version(), true
	}
	if letsAnotherRead(sub) && sub.Hold(subscriptions.ByRestore, heldByRestore) {
		sub.Tell(subscriptions.Suspended, "", heldByRestore, s.now(), sub.Consumer)
		return true
	}
	return changed
}

// tellOwners tells each once. A full log must not keep the router from starting.
func (s *Service) tellOwners(ctx context.Context, id string, taken time.Time, grants map[string]int) {
	reason := fmt.Sprintf("the router was restored from a backup of %s, and what you revoked since then is back. Your grants, publishers, "+
		"publish keys, policies and services are off: revoke what should stay off, then confirm the rest with POST /v1/restore/confirm or `bdi-router confirm --all`", taken.UTC().Format(time.RFC3339))
	for owner, count := range grants {
		entry := audit.Entry{ID: id, Label: "router.restored", At: s.now(), Notice: wire.Notice{Owner: owner, Reason: reason, Count: count}}
		if err := s.config.Trail.Post(ctx, channels.Inbox, entry, owner); err != nil {
			s.config.Log.Error("an owner could not be told of the restore", "owner", owner, "error", err)
		}
	}
}

// updateAll is update for many subscriptions.
func (s *Service) updateAll(ctx context.Context, ids []string, change func(*subscriptions.Subscription) bool) error {
	return s.registry.Subscriptions.UpdateAll(ctx, ids, func(_ string, old *subscriptions.Subscription) (*subscriptions.Subscription, error) {
		if old == nil {
			return nil, nil
		}
		if sub := old.Clone(); change(sub) {
			return sub, nil
		}
		return old, nil
	})
}

// setUnconfirmed returns the owners for which that was a change.
func (s *Service) setUnconfirmed(ctx context.Context, owners []string, unconfirmed bool) ([]string, error) {
	owners = slices.DeleteFunc(owners, func(owner string) bool { return s.registry.Unconfirmed(owner) == unconfirmed })
	return owners, s.registry.Parties.UpdateAll(ctx, owners, func(_ string, old *registry.Party) (*registry.Party, error) {
		if old == nil {
			return nil, nil
		}
		party := *old
		party.Unconfirmed = unconfirmed
		return &party, nil
	})
}

// Confirm puts one of the caller's grants back in force after a restore.
func (s *Service) Confirm(ctx context.Context, caller authz.Caller, id string) (wire.Subscription, error) {
	return s.act(ctx, caller.Party, id, registry.Owner, func(sub *subscriptions.Subscription) (bool, error) {
		return s.confirm(sub, caller.Party), nil
	})
}

func (s *Service) confirm(sub *subscriptions.Subscription, by string) bool {
	if !sub.Release(subscriptions.ByRestore) {
		return false
	}
	sub.Tell(subscriptions.Resumed, by, "confirmed after the restore", s.now(), sub.Consumer, sub.Owner)
	return true
}

// ConfirmAll puts back in force all that a restore has taken from the caller,
// or at an operator's word from everyone.
func (s *Service) ConfirmAll(ctx context.Context, caller authz.Caller, in wire.Confirmation) (wire.Confirmed, error) {
	owners := []string{caller.Party}
	if in.Everyone {
		if owners = nil; !caller.Operator {
			return wire.Confirmed{}, problem.Forbidden.New("everyone: only an operator may confirm for other owners")
		}
		for id := range s.registry.Parties.From("") {
			owners = append(owners, id)
		}
	}
	var held []string
	for _, owner := range owners {
		for _, sub := range s.registry.ByOwner.Rows(owner) {
			if sub.HeldBy(subscriptions.ByRestore) {
				held = append(held, sub.ID)
			}
		}
	}
	if err := s.updateAll(ctx, held, func(sub *subscriptions.Subscription) bool { return s.confirm(sub, caller.Party) }); err != nil {
		return wire.Confirmed{}, err
	}
	confirmed, err := s.setUnconfirmed(ctx, owners, false)
	if err != nil {
		return wire.Confirmed{}, err
	}
	for _, owner := range confirmed {
		s.config.Trail.Record(ctx, "restore.confirmed", wire.Notice{By: caller.Party, Owner: owner}, owner)
	}
	return wire.Confirmed{Owners: len(confirmed), Subscriptions: len(held)}, nil
}

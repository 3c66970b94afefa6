package forwarding

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// lagPatience is how long all of a rule's backlogs together are counted, and
	// healthPatience how long the nodes that deliver them are waited for.
	lagPatience    = time.Second
	healthPatience = 2 * time.Second

	maxFailures = 20
)

func (s *Service) find(caller authz.Caller, name string) (*rule, error) {
	if r := s.rules.Get(keyOf(caller.Party, name)); r != nil {
		return r, nil
	}
	return nil, problem.NotFound.New("you have no rule %.100q; list yours with GET /v1/rules or `bdi-router rule list`", name)
}

// Rules lists the caller's rules.
func (s *Service) Rules(caller authz.Caller, paging wire.Paging) wire.List[wire.Rule] {
	return wire.Page(paging, func(yield func(string, wire.Rule) bool) {
		for _, r := range s.byParty.Rows(caller.Party) {
			if r.Spec.Name >= paging.First() && !yield(r.Spec.Name, s.describe(r)) {
				return
			}
		}
	})
}

// Rule returns a rule with the health of its deliveries.
func (s *Service) Rule(ctx context.Context, caller authz.Caller, name string, counting wire.Counting) (wire.Rule, error) {
	r, err := s.find(caller, name)
	if err != nil {
		return wire.Rule{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, healthPatience)
	defer cancel()
	described, legs := s.describe(r), s.legs.Rows(r.key())
	deadline, left := time.Now().Add(delivery.Patience(counting, lagPatience)), len(legs)
	for i, to := range r.Destinations {
		total := new(wire.Delivery)
		for _, l := range legs {
			if l.Leg.Destination != to.ID {
				continue
			}
			// One long backlog leaves the others their share of the time.
			share := time.Until(deadline) / time.Duration(left)
			left--
			if h := s.health(ctx, l, share); h != nil {
				addHealth(total, h)
			}
			if l.HeldBy(subscriptions.BySink) {
				total.Waiting = "the destination answered 410 Gone; apply the rule again when it is back"
			}
		}
		described.Destinations[i].Delivery = total
	}
	return described, nil
}

func addHealth(total, h *wire.Delivery) {
	total.Lag, total.Retrying, total.DeadLetters = total.Lag+h.Lag, total.Retrying+h.Retrying, total.DeadLetters+h.DeadLetters
	total.Replays, total.Waiting = total.Replays+h.Replays, cmp.Or(total.Waiting, h.Waiting)
	total.LagIsPartial, total.BreakerOpen = total.LagIsPartial || h.LagIsPartial, total.BreakerOpen || h.BreakerOpen
	if total.OldestWaiting.IsZero() || !h.OldestWaiting.IsZero() && h.OldestWaiting.Before(total.OldestWaiting) {
		total.OldestWaiting = h.OldestWaiting
	}
	if h.LastSuccess.After(total.LastSuccess) {
		total.LastSuccess = h.LastSuccess
	}
	if h.LastGap.After(total.LastGap) {
		total.LastGap = h.LastGap
	}
	total.Failures = append(total.Failures, h.Failures...)
	slices.SortStableFunc(total.Failures, func(a, b wire.Failure) int { return b.At.Compare(a.At) })
	total.Failures = total.Failures[:min(len(total.Failures), maxFailures)]
}

func (s *Service) describe(r *rule) wire.Rule {
	j := s.journal(r.key())
	d := wire.Rule{NewRule: hideSecrets(r.Spec), CreatedAt: r.CreatedAt, ChangedAt: r.ChangedAt}
	bySource, byRoute := j.forwarded()
	for i := range r.Routes {
		d.RouteStates = append(d.RouteStates, wire.RouteState{Forwarded: byRoute[i]})
	}
	for _, from := range r.Sources {
		d.SourceStates = append(d.SourceStates, wire.SourceState{Source: from.name(), Forwarded: bySource[from.name()], Stopped: s.stopped(r.Party, from)})
	}
	for _, given := range r.streams() {
		name := streamName(given.JetStream)
		d.SourceStates = append(d.SourceStates, wire.SourceState{
			Source: name, Stopped: j.troubleWith(name), Stored: j.count(counter{stored, name, ""}), Refused: j.count(counter{refused, name, ""}),
		})
	}
	for _, to := range r.Destinations {
		count := func(what string) int64 { return j.count(counter{what, "", to.Name}) }
		d.Destinations = append(d.Destinations, wire.DestinationState{
			Name: to.Name, Address: address(to.Destination), Forwarded: count(forwarded), Cut: count(cut),
			Failed: count(waiting) + count(failed) + count(refused),
		})
	}
	return d
}

// Activity lists what a rule has done since the router started, the latest first.
func (s *Service) Activity(caller authz.Caller, name string) (wire.List[wire.Activity], error) {
	r, err := s.find(caller, name)
	if err != nil {
		return wire.List[wire.Activity]{}, err
	}
	return wire.List[wire.Activity]{Items: s.journal(r.key()).latest()}, nil
}

// DeadLetters lists what a rule's destinations have not taken, the oldest first.
func (s *Service) DeadLetters(ctx context.Context, caller authz.Caller, name string, paging wire.Paging) (list wire.List[wire.RuleDeadLetter], err error) {
	r, err := s.find(caller, name)
	if err != nil {
		return list, err
	}
	// Each leg gives one more than a page, so that the page knows whether another follows.
	found, first := map[string]wire.RuleDeadLetter{}, paging.First()
	for _, l := range s.legs.Rows(r.key()) {
		to := r.destinationByID(l.Leg.Destination)
		for page, taken := (wire.Paging{Limit: 1000}), 0; to != nil && taken <= wire.PageSize(paging.Limit); {
			letters, err := s.config.Delivery().DeadLetters(ctx, caller, l.ID, page)
			if err != nil && problem.KindOf(err) >= problem.Internal { // otherwise the leg has ended, and has none
				return list, err
			}
			for _, letter := range letters.Items {
				if key := fmt.Sprintf("%020d %s %s", letter.At.UnixNano(), letter.ID, l.ID); key >= first {
					found[key], taken = wire.RuleDeadLetter{DeadLetter: letter, Destination: to.Name}, taken+1
				}
			}
			if page.After = wire.Bookmark(letters.Next); letters.Next == "" {
				break
			}
		}
	}
	return wire.Page(paging, func(yield func(string, wire.RuleDeadLetter) bool) {
		for _, key := range slices.Sorted(maps.Keys(found)) {
			if !yield(key, found[key]) {
				return
			}
		}
	}), nil
}

// Redrive sends a rule's dead letters again.
func (s *Service) Redrive(ctx context.Context, caller authz.Caller, name string, in wire.RuleRedrive) (total wire.Redriven, err error) {
	r, err := s.find(caller, name)
	if err != nil {
		return total, err
	}
	only := r.destination(in.Destination)
	if in.Destination != "" && only == nil {
		return total, problem.In("destination", "rule %s has none named %.200q", name, in.Destination)
	}
	for _, l := range s.legs.Rows(r.key()) {
		if only != nil && only.ID != l.Leg.Destination || s.registry.Access(l.ID) == nil {
			continue
		}
		sent, err := s.config.Delivery().Redrive(ctx, caller, l.ID, wire.Redrive{})
		if total.Redriven += sent.Redriven; err != nil {
			return total, err
		}
	}
	return total, nil
}

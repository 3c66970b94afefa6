package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Service holds the use cases by which parties look after deliveries.
type Service struct {
	Registry *registry.Registry

	holders []*holder // by partition
	counts  *counts
	managed bool
}

// NewService returns one without partitions; see Add.
func NewService(r *registry.Registry) *Service { return &Service{Registry: r, counts: &counts{}} }

// Managed returns the service for the parts of the router that keep
// subscriptions for a party. It checks no role: they have.
func (s *Service) Managed() *Service {
	managed := *s
	managed.managed = true
	return &managed
}

// holder returns that of a subscription that pushes, and in which a party has a role.
func (s *Service) holder(caller authz.Caller, id string, role registry.Role) (*holder, error) {
	sub, err := s.Registry.Subscription(caller.Party, id, role)
	if err != nil && (!s.managed || sub == nil) {
		return nil, err
	}
	if sub.Sink.Type == wire.Pull || s.Registry.Access(id) == nil {
		return nil, notPushed(sub)
	}
	return s.holders[sub.Partition], nil
}

func notPushed(sub *subscriptions.Subscription) error {
	switch {
	case sub == nil:
		return registry.Permit(nil, "", registry.Either)
	case sub.Sink.Type == wire.Pull:
		return problem.Conflict.New("subscription %s has a pull sink, so nothing is pushed; read its notifications with ?after=", sub.ID)
	}
	return problem.Conflict.New("subscription %s is %s, so nothing is pushed", sub.ID, sub.Status())
}

// DeadLetters lists the notifications whose retries ran out, the oldest first.
func (s *Service) DeadLetters(ctx context.Context, caller authz.Caller, id string, paging wire.Paging) (wire.List[wire.DeadLetter], error) {
	h, err := s.holder(caller, id, registry.Either)
	if err != nil {
		return wire.List[wire.DeadLetter]{}, err
	}
	return h.deadLetters(ctx, about[wire.Paging]{ID: id, In: paging})
}

// namingPatience is how long a list of dead letters reads the log for what they are about.
const namingPatience = 100 * time.Millisecond

func (c *courier) deadLetters(ctx context.Context, paging wire.Paging) wire.List[wire.DeadLetter] {
	c.mu.Lock()
	c.pruneDead()
	dead, access := slices.Clone(c.dead), c.access.Uncounted()
	c.mu.Unlock()
	slices.SortFunc(dead, func(a, b deadLetter) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	page := wire.Page(paging, func(yield func(string, deadLetter) bool) {
		for _, d := range dead {
			// The key leaves out the sequence, which would show how much others publish.
			if !yield(fmt.Sprintf("%020d %s", d.At.UnixNano(), d.ID), d) {
				return
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, namingPatience)
	defer cancel()
	list := wire.List[wire.DeadLetter]{Next: page.Next}
	for _, d := range page.Items {
		letter := wire.DeadLetter{ID: d.ID, Cursor: c.partition.Cursor(d.Seq, nil), Attempts: d.Attempts, At: d.At, Cause: d.Cause}
		if view := c.viewAt(ctx, access, d.Seq); view != nil {
			shown := view.Notification()
			letter.Subject, letter.Label = shown.Subject, shown.Label
		}
		list.Items = append(list.Items, letter)
	}
	return list
}

// viewAt is nil if the entry cannot be read in time, or may not be seen now.
func (c *courier) viewAt(ctx context.Context, access *subscriptions.Access, seq uint64) *subscriptions.View {
	e, _ := c.partition.Entry(ctx, seq)
	if e == nil || !access.InForce(c.config.Due.Now()) || c.config.Registry.Current() != nil {
		return nil
	}
	return access.View(e)
}

// Redrive sends dead letters again, each with its retries anew.
func (s *Service) Redrive(ctx context.Context, caller authz.Caller, id string, in wire.Redrive) (wire.Redriven, error) {
	h, err := s.holder(caller, id, registry.Consumer)
	if err != nil {
		return wire.Redriven{}, err
	}
	return h.redrive(ctx, about[wire.Redrive]{ID: id, In: in})
}

func (c *courier) redrive(ids []string) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pruneDead()
	chosen := make(map[string]bool, len(c.dead))
	for _, d := range c.dead {
		chosen[d.ID] = ids == nil
	}
	for _, id := range ids {
		if _, dead := chosen[id]; !dead {
			return 0, problem.In("ids", "%.80q is not among this subscription's dead letters", id)
		}
		chosen[id] = true
	}
	slices.SortFunc(c.dead, func(a, b deadLetter) int { return cmp.Compare(a.Seq, b.Seq) })
	before := len(c.dead)
	c.dead = slices.DeleteFunc(c.dead, func(d deadLetter) bool {
		if chosen[d.ID] {
			c.enqueue(&item{reference: reference{Seq: d.Seq, Key: d.Key, Size: d.Size}, parked: true})
		}
		return chosen[d.ID]
	})
	// The consumer says that the sink is back.
	c.gates = [2]gate{}
	c.retryNow()
	c.touch()
	c.advance()
	return before - len(c.dead), nil
}

// Replay pushes again what the grant shows from a time or cursor up to now.
func (s *Service) Replay(ctx context.Context, caller authz.Caller, id string, in wire.Replay) error {
	h, err := s.holder(caller, id, registry.Consumer)
	if err == nil {
		_, err = h.replay(ctx, about[wire.Replay]{ID: id, In: in})
	}
	return err
}

func (c *courier) replay(after, tail uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.access.Require("replay", c.config.Due.Now(), wire.Active); err != nil {
		return err
	}
	if len(c.replays) >= maxReplays {
		return problem.TooMany.New("%d replays are waiting already; let them finish", maxReplays).After(time.Minute)
	}
	c.replays = append(c.replays, &replay{After: after, Until: c.taken(tail)})
	c.touch()
	c.advance()
	return nil
}

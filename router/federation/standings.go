package federation

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/await"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	pageOfStandings = 500
	maxWait         = 55 // seconds

	// keptChanges is how far a peer may fall behind before it must list all again.
	keptChanges = 20_000
)

var errStartOver = problem.Conflict.New("after: this router no longer knows that value; ask without it")

// standing returns what a peer is told of a subscription, which may be nil.
func (p *peer) standing(id string, sub *subscriptions.Subscription) wire.Standing {
	if !p.concerns(sub) {
		return removed(id)
	}
	d := sub.Describe(sub.Consumer)
	standing := wire.Standing{
		ID: id, Revision: invitationRevision, Status: d.Status, Reason: d.Reason,
		Owner: d.Owner, Channel: d.Channel, Consumer: d.Consumer, Role: d.Role, Purpose: d.Purpose,
		Grant: d.Grant, ApprovedAt: d.ApprovedAt, ExpiresAt: d.ExpiresAt, History: d.History, Disclosure: d.Disclosure, Include: d.Include,
		Forward: d.Forward,
	}
	if sub.Via != nil {
		standing.Revision = sub.Via.Revision
	}
	if sub.Stage == wire.Active && !p.Parties.Covers(sub.Consumer) {
		standing.Status, standing.Reason = wire.Suspended, "the owner's router no longer lets the consumer's speak for it"
	}
	return standing
}

func removed(id string) wire.Standing {
	return wire.Standing{ID: id, Status: wire.Closed, Reason: "the owner's router no longer has it"}
}

// changes numbers the changes to one peer's standings. It is kept in memory
// alone: after a restart the epoch is new, and the peer lists all again.
type changes struct {
	epoch string

	mu      sync.Mutex
	dropped int      // changes before those in ids
	ids     []string // of subscriptions
	added   await.Signal
}

func newChanges() *changes { return &changes{epoch: rand.Text()} }

func (s *Service) noteChange(id string, before, after *subscriptions.Subscription) {
	for _, p := range s.peers {
		if (p.concerns(before) || p.concerns(after)) && !reflect.DeepEqual(p.standing(id, before), p.standing(id, after)) {
			p.changes.add(id)
		}
	}
}

func (c *changes) add(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ids = append(c.ids, id); len(c.ids) > keptChanges {
		c.dropped, c.ids = c.dropped+1, c.ids[1:]
	}
	c.added.Raise()
}

func (c *changes) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dropped + len(c.ids)
}

// since returns a page of the changes after so many, and a channel that the next one closes.
func (c *changes) since(seen int) (ids []string, next <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seen < c.dropped || seen > c.dropped+len(c.ids) {
		return nil, nil, errStartOver
	}
	ids = c.ids[seen-c.dropped:]
	return slices.Clone(ids[:min(len(ids), pageOfStandings)]), c.added.Next(), nil
}

// place writes how far a peer has come: the changes that it has seen, and while
// it lists all, the id to go on from.
func (c *changes) place(seen int, from string) string {
	return fmt.Sprintf("%s.%d.%s", c.epoch, seen, from)
}

// Standings tells a peer how its consumers' subscriptions stand: first all of
// them, and from then on those that change.
func (s *Service) Standings(ctx context.Context, caller authz.Caller, in wire.StandingsQuery) (page wire.Standings, err error) {
	p := s.peer(caller.Peer)
	if in.After == "" {
		return s.listAll(p, p.changes.count(), ""), s.config.Registry.Current()
	}
	rest, known := strings.CutPrefix(in.After, p.changes.epoch+".")
	number, from, _ := strings.Cut(rest, ".")
	switch seen, bad := strconv.Atoi(number); {
	case !known || bad != nil:
		return page, errStartOver
	case from != "":
		page = s.listAll(p, seen, from)
	default:
		if page, err = s.listChanges(ctx, p, seen, time.Duration(min(in.Wait, maxWait))*time.Second); err != nil {
			return page, err
		}
	}
	return page, s.config.Registry.Current()
}

func (s *Service) listAll(p *peer, seen int, from string) wire.Standings {
	page := wire.Standings{Next: p.changes.place(seen, ""), More: true}
	for id, sub := range s.rows.From(from) {
		if !p.concerns(sub) {
			continue
		}
		if len(page.Items) == pageOfStandings {
			page.Next = p.changes.place(seen, id)
			break
		}
		page.Items = append(page.Items, p.standing(id, sub))
	}
	return page
}

func (s *Service) listChanges(ctx context.Context, p *peer, seen int, wait time.Duration) (wire.Standings, error) {
	ids, next, err := p.changes.since(seen)
	if len(ids) == 0 && err == nil {
		select {
		case <-next:
		case <-time.After(wait):
		case <-s.config.Closing:
			return wire.Standings{}, problem.Unavailable.New("the router is stopping").After(time.Second)
		case <-ctx.Done():
		}
		ids, _, err = p.changes.since(seen)
	}
	page := wire.Standings{Next: p.changes.place(seen+len(ids), ""), More: len(ids) == pageOfStandings}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		page.Items = append(page.Items, p.standing(id, s.rows.Get(id)))
	}
	return page, err
}

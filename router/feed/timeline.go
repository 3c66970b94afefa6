package feed

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxTimeline is the number of notifications in a timeline.
const maxTimeline = 200

// Timeline is a timeline as it is answered.
type Timeline = wire.Timeline[*subscriptions.View]

type sighting = wire.Sighting[*subscriptions.View]

// shelf is a stretch of one owner's log, which is searched once however many
// of the caller's grants reach it.
type shelf struct {
	partition      int
	owner, channel string
}

// grants are the ids of the subscriptions to a shelf, by their channel.
type grants map[string][]string

// Timeline returns what the caller's own channels and grants in force show of a
// container or an order. A notification that several show is there once.
func (r *Reader) Timeline(ctx context.Context, caller authz.Caller, q wire.TimelineQuery) (line Timeline, err error) {
	key := epcis.Key(strings.TrimSpace(q.Identifier))
	if q.Channel != "" {
		err = r.Registry.CheckName("channel", q.Channel)
	} else if key == "" {
		err = problem.In("identifier", "give a container or other object, or else an order's channel")
	}
	if err := cmp.Or(err, r.Registry.Current()); err != nil {
		return line, err
	}
	shelves, deadline := r.shelves(caller.Party, q.Channel), time.Now().Add(patience)
	times, bytes := map[*subscriptions.View]time.Time{}, 0
	room := func() bool { return len(line.Items) < maxTimeline && bytes < maxPageBytes }
	for _, s := range slices.SortedFunc(maps.Keys(shelves), func(a, b shelf) int { return cmp.Compare(a.owner+a.channel, b.owner+b.channel) }) {
		if !room() {
			line.Partial = true
			break
		}
		partition := r.Tails[s.partition].Partition
		end, err := partition.Latest(ctx)
		if err := cmp.Or(err, r.Registry.Current()); err != nil {
			return line, err
		}
		query := eventlog.Query{Until: end, Owner: s.owner, Channel: s.channel, Keys: []string{key}, Keyed: key != ""}
		rest, err := partition.ReadBack(ctx, query, deadline, func(e *subscriptions.Entry) bool {
			if key != "" && !slices.Contains(e.Keys, key) {
				return true
			}
			for _, access := range r.reaching(caller.Party, shelves[s], e) {
				view := access.Uncounted().View(e)
				if view != nil && (key == "" || view.Names(key)) && (q.Channel == "" || channels.Within(view.Notification().Type, q.Channel)) {
					line.Items, times[view], bytes = append(line.Items, sighting{Subscription: access.ID, Notification: view}), e.Time, bytes+e.Size
					break
				}
			}
			return room()
		})
		if err != nil {
			return Timeline{}, err
		}
		line.Partial = line.Partial || rest > 0
	}
	slices.Reverse(line.Items)
	slices.SortStableFunc(line.Items, func(a, b sighting) int { return times[a.Notification].Compare(times[b.Notification]) })
	return line, nil
}

// shelves returns where a party may find notifications on a channel, or on any.
func (r *Reader) shelves(party, channel string) map[shelf]grants {
	shelves := map[shelf]grants{{r.Registry.Tree.Partition(party, channel), party, channel}: {}}
	now := r.Now()
	for _, sub := range r.Registry.ByConsumer.Rows(party) {
		access, named := r.Registry.Access(sub.ID), sub.Shown().Channel
		if access == nil || sub.Own() || !access.InForce(now) || registry.Permit(sub, party, registry.Consumer) != nil ||
			channel != "" && !channels.Within(channel, named) && !channels.Within(named, channel) {
			continue
		}
		s := shelf{access.Partition, access.Owner, channel}
		if access.Mirror != nil {
			s.channel = access.Channel
		}
		if shelves[s] == nil {
			shelves[s] = grants{}
		}
		shelves[s][access.Channel] = append(shelves[s][access.Channel], sub.ID)
	}
	return shelves
}

// reaching returns the accesses through which a party might see an entry, as
// they stand now: a grant may have ended while the log's end was asked for.
func (r *Reader) reaching(party string, granted grants, e *subscriptions.Entry) (accesses []*subscriptions.Access) {
	if len(granted) == 0 && e.Owner == party && !channels.Reserved(e.Channel) {
		if channel := r.Registry.Tree.Resolve(party, e.Channel).Channel; channel != nil {
			return []*subscriptions.Access{r.Registry.OwnerAccess(channel)}
		}
	}
	for name := range channels.Lineage(e.Channel) {
		for _, id := range granted[name] {
			if access := r.Registry.Access(id); access != nil && access.InForce(r.Now()) {
				accesses = append(accesses, access)
			}
		}
	}
	return accesses
}

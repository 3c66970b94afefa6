package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// place moves a record to the daughter that its channel names for it, and
// returns where it ends up. An event without the naming part stays on the
// channel itself.
func (d *draft) place(r *notification.Record) (channels.Resolved, error) {
	var part string
	switch d.top.PlaceBy() {
	case wire.ByBizStep:
		part = r.Data.Why.BizStep
	case wire.BySubject:
		part = epcis.Key(r.Data.What.Subject())
	}
	if part == "" {
		return d.top, nil
	}
	r.Channel, r.NamedAfter = d.Channel+"."+channels.Segment(part), notification.Provenance(d.top.PlaceBy())
	if d.config.Registry.CheckName("channel", r.Channel) != nil {
		return d.top, fmt.Errorf("%s: a daughter named after it would be too long or too deep", r.NamedAfter)
	}
	return d.daughter(r.Channel)
}

// daughter returns one that placeBy names, if it can take the caller's event.
func (d *draft) daughter(name string) (channels.Resolved, error) {
	daughter := d.config.Registry.Tree.Resolve(d.Owner, name)
	if err := daughter.RequireOpen(); err != nil {
		return d.top, err
	}
	if d.caller.Party != d.Owner && !d.config.Registry.MayPublish(d.caller.Party, d.Owner, name) {
		return d.top, errors.New("placeBy leads to a daughter that your publish grant does not cover")
	}
	if daughter.Shape.Disclosure == notification.Link {
		return d.top, errors.New("placeBy leads to a daughter whose disclosure is link, and whose name would give away what that withholds")
	}
	return daughter, nil
}

// settle creates the channels that the entries need, ties each entry to its
// channel as that now stands, and returns their partition.
func (d *draft) settle(ctx context.Context, entries []*subscriptions.Entry) (partition int, err error) {
	tree := d.config.Registry.Tree
	var channel channels.Resolved
	for i, e := range entries {
		if channel.Channel == nil || channel.Name != e.Channel {
			channel = tree.Resolve(d.Owner, e.Channel)
		}
		if channel.Channel == nil {
			if err := d.foresee(entries); err != nil {
				return 0, err
			}
			if err := d.create(ctx, entries[i:]); err != nil {
				return 0, err
			}
			if channel = tree.Resolve(d.Owner, e.Channel); channel.Channel == nil {
				return 0, registry.NoChannel(d.Owner, e.Channel)
			}
		}
		if e.ChannelID, e.Fence = channel.ID, channel.Fence; d.isolated {
			e.Fence = channels.Depth(e.Channel)
		}
	}
	return channel.Partition, nil
}

// foresee refuses entries that the log has no room for, before channels are
// created that would stay behind.
func (d *draft) foresee(entries []*subscriptions.Entry) error {
	if d.routers {
		return nil
	}
	// Any of the owner's channels tells the partition, and the length of an id.
	like := d.config.Registry.NewChannel(d.Owner, d.Channel, nil)
	for _, e := range entries {
		e.ChannelID = cmp.Or(e.ChannelID, like.ID)
	}
	return d.config.Log.Partitions[like.Partition].Foresee(entries)
}

// create adds the entries' missing channels, and those between them and their
// nearest ancestor.
func (d *draft) create(ctx context.Context, entries []*subscriptions.Entry) error {
	g := growth{Owner: d.Owner, Top: d.Channel}
	for _, e := range entries {
		g.Names = append(g.Names, e.Channel)
	}
	slices.Sort(g.Names)
	g.Names = slices.Compact(g.Names)
	_, err := d.grow(ctx, g)
	return err
}

// growth is the channels that a publish on Top needs.
type growth struct {
	Owner, Top string
	Names      []string
}

func (p *Publisher) growHere(ctx context.Context, g growth) (none struct{}, err error) {
	r := p.config.Registry
	defer r.Owners.Take(g.Owner)()
	if top := r.Tree.Resolve(g.Owner, g.Top); top.Channel == nil && !top.AutoCreate {
		return none, registry.NoChannel(g.Owner, g.Top)
	}
	return none, r.Grow(ctx, g.Owner, g.Names...)
}

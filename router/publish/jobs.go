package publish

import (
	"cmp"
	"context"
	"time"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Fire is Publish for the one event of a party's job, which may also go to the
// party's _jobs. There too the party is the publisher, and its quota counts.
func (p *Publisher) Fire(ctx context.Context, party string, pub Publication) (id string, err error) {
	d, err := p.jobDraft(party, pub)
	if err != nil {
		return "", err
	}
	published, err := p.publish(ctx, d)
	if err != nil {
		return "", err
	}
	return published.Notifications[0].ID, nil
}

// DryFire returns what Fire would store, or why it would refuse. It stores nothing.
func (p *Publisher) DryFire(ctx context.Context, party string, pub Publication) (*subscriptions.Entry, error) {
	d, err := p.jobDraft(party, pub)
	if err != nil {
		return nil, err
	}
	entries, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	return entries[0], nil
}

// Fired returns what Fire stored for a publication with a key between two
// times, or nil. It sees past the duplicate window.
func (p *Publisher) Fired(ctx context.Context, party string, pub Publication, from, until time.Time) (found *subscriptions.Entry, err error) {
	wanted, err := p.DryFire(ctx, party, pub)
	if err != nil {
		return nil, err
	}
	channel := p.config.Registry.Tree.Resolve(wanted.Owner, wanted.Channel)
	if channel.Channel == nil {
		return nil, nil
	}
	partition := p.config.Log.Partitions[channel.Partition]
	q := eventlog.Query{Owner: wanted.Owner, Channel: wanted.Channel}
	if wanted.FindKeys(); len(wanted.Keys) > 0 {
		q.Keys, q.Keyed = wanted.Keys[:1], true
	}
	var errFrom, errUntil error
	q.After, errFrom = partition.Before(ctx, from)
	q.Until, errUntil = partition.Before(ctx, until)
	_, err = partition.Read(ctx, q, func(e *subscriptions.Entry) bool {
		if e.ID == wanted.ID {
			found = e
		}
		return found == nil
	})
	return found, cmp.Or(errFrom, errUntil, err)
}

func (p *Publisher) jobDraft(party string, pub Publication) (d *draft, err error) {
	d = &draft{Publisher: p, Publication: pub, caller: authz.Caller{Party: party}}
	if pub.Owner == party && pub.Channel == channels.Jobs {
		d.top, err = p.config.Registry.Tree.Resolve(party, channels.Jobs), p.config.Registry.Current()
	} else {
		d.top, err = p.permit(d.caller, pub.Owner, pub.Channel)
	}
	return d, err
}

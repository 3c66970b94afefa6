package publish

import (
	"context"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// store appends the entries, less those that have come round in a cycle.
func (d *draft) store(ctx context.Context, entries []*subscriptions.Entry) (wire.Published, error) {
	receipts := make([]wire.Receipt, len(entries))
	fresh, at := make([]*subscriptions.Entry, 0, len(entries)), make([]int, 0, len(entries))
	for i, e := range entries {
		receipts[i] = wire.Receipt{ID: e.ID, Duplicate: true, Cut: d.cycle(&e.Record)}
		if receipts[i].Cut == "" && (d.Forwarding == nil || !d.Forwarding.Stored(e.ID)) {
			fresh, at = append(fresh, e), append(at, i)
		}
	}
	if len(fresh) > 0 {
		duplicate, err := d.append(ctx, fresh)
		if err != nil {
			return wire.Published{}, err
		}
		for j, i := range at {
			receipts[i].Duplicate = duplicate[j]
		}
	}
	if len(fresh) < len(entries) && d.Forwarding == nil {
		d.Returned(ctx, d.Owner, d.Channel, receipts)
	}
	return wire.Published{Notifications: receipts}, nil
}

func (d *draft) append(ctx context.Context, entries []*subscriptions.Entry) (duplicate []bool, err error) {
	partition, err := d.settle(ctx, entries)
	if err != nil {
		return nil, err
	}
	store := func() (err error) {
		duplicate, err = d.config.Log.Partitions[partition].Append(ctx, entries, d.routers)
		return err
	}
	if d.Forwarding == nil {
		err = store()
	} else {
		err = d.Forwarding.Commit(store)
	}
	return duplicate, err
}

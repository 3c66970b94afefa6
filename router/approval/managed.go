package approval

import (
	"context"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// manage stores a subscription that a part of the router keeps for a party, on
// the party's own channel and from now on. That part gives its id, owner,
// channel, sink, filters, purpose and ManagedBy, and deletes the row when it is
// done. Nobody is told, as the party cannot act on it.
func (s *Service) manage(ctx context.Context, sub *subscriptions.Subscription) (*subscriptions.Subscription, error) {
	sub.Consumer, sub.Ordering, sub.Start, sub.CreatedAt = sub.Owner, wire.OrderBySubject, wire.StartNow, s.now()
	return sub, s.create(ctx, sub, func() error { return s.grant(ctx, sub, wire.Terms{}) })
}

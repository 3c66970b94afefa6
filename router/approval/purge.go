package approval

import (
	"context"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/registry"
)

// Hiding names one of the caller's channels, and a position.
type Hiding struct {
	Caller          authz.Caller
	Name, ChannelID string
	Position        uint64
}

// hide takes the notifications of a channel and its daughters out of every
// view, up to the position and for good. It returns the position up to which
// they are hidden, by this call or an earlier one.
func (s *Service) hide(ctx context.Context, h Hiding) (uint64, error) {
	owner := h.Caller.Party
	err := s.editChannel(ctx, h.Caller, owner, h.Name, func(channel *channels.Channel) error {
		if channel.ID != h.ChannelID {
			return registry.NoChannel(owner, h.Name)
		}
		h.Position = max(h.Position, channel.Purged)
		channel.Purged = h.Position
		return nil
	})
	if err == nil {
		s.config.Trail.Record(ctx, "channel.purged", wire.Notice{By: owner, Owner: owner, Channel: h.Name}, owner)
	}
	return h.Position, err
}

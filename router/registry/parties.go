package registry

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/eventlog"
)

// Party is the stored form of an id that has called the router, or that the
// operator has named. One row holds all that decides whether its tokens are good.
type Party struct {
	ID        string    `json:"id"`
	Partition int       `json:"partition"` // holds all its channels, for good
	CreatedAt time.Time `json:"createdAt"`
	Suspended bool      `json:"suspended,omitzero"`

	Unconfirmed bool `json:"unconfirmed,omitzero"` // see Registry.Unconfirmed

	// AliasOf is the party that this id stands for, which is never an alias itself.
	AliasOf string `json:"aliasOf,omitzero"`

	SecretHash []byte `json:"secretHash,omitzero"`

	// Tokens are revoked if they were issued up to RevokedUpTo, or if Revoked
	// has their id. That gives their expiry, which is zero where it is not known.
	RevokedUpTo time.Time            `json:"revokedUpTo,omitzero"`
	Revoked     map[string]time.Time `json:"revoked,omitempty"`
}

func pin(partition int) string { return strconv.Itoa(partition) }

// Enrol returns a party, which it pins to the emptiest partition if it is new.
func (r *Registry) Enrol(ctx context.Context, id string) (*Party, error) {
	if known := r.Parties.Get(id); known != nil {
		return known, nil
	}
	return r.Parties.Update(ctx, id, func(known *Party) (*Party, error) {
		if known != nil {
			return known, nil
		}
		party := &Party{ID: id, Partition: 1, CreatedAt: r.config.Now()}
		for n := 2; n <= r.config.Partitions; n++ {
			if r.pinned.Count(pin(n)) < r.pinned.Count(pin(party.Partition)) {
				party.Partition = n
			}
		}
		return party, nil
	})
}

// partition is where an enrolled party's channel is kept.
func (r *Registry) partition(party, name string) int {
	if name == channels.Audit {
		return eventlog.AuditPartition
	}
	if known := r.Parties.Get(party); known != nil {
		return known.Partition
	}
	return 1
}

// Canonical returns the id of the party that an id or alias stands for.
func (r *Registry) Canonical(id string) string {
	if known := r.Parties.Get(id); known != nil && known.AliasOf != "" {
		return known.AliasOf
	}
	return id
}

// Suspended reports whether the operator has suspended a party.
func (r *Registry) Suspended(id string) bool {
	party := r.Parties.Get(id)
	return party != nil && party.Suspended
}

// Unconfirmed reports whether an owner has yet to confirm, after a restore, that
// its publishers, publish keys, policies and services still stand.
func (r *Registry) Unconfirmed(owner string) bool {
	party := r.Parties.Get(owner)
	return party != nil && party.Unconfirmed
}

// Belongings names something that is kept under a party's id, or returns "".
func (r *Registry) Belongings(id string) string {
	switch {
	case r.owned.Count(id) > 0:
		return "channels"
	case r.ByOwner.Count(id)+r.ByConsumer.Count(id) > 0:
		return "subscriptions"
	}
	for _, channel := range r.Channels.From("") {
		if slices.ContainsFunc(channel.Publishers, func(p wire.Publisher) bool { return p.Party == id }) {
			return "publish grants"
		}
	}
	return ""
}

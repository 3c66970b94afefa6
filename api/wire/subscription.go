package wire

import (
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Status is where a subscription stands.
type Status string

// The statuses of a subscription. Only Active pushes notifications; the last
// four are final.
const (
	Pending   Status = "pending"
	Invited   Status = "invited"
	Active    Status = "active"
	Paused    Status = "paused"
	Suspended Status = "suspended"
	Denied    Status = "denied"
	Revoked   Status = "revoked"
	Expired   Status = "expired"
	Closed    Status = "closed"
)

// Ordering says which notifications wait for each other.
type Ordering string

// The orderings.
const (
	OrderBySubject Ordering = "subject"
	OrderStrictly  Ordering = "strict"
	Unordered      Ordering = "none"
)

// The two words that a start can be, besides a time or a cursor.
const (
	StartNow      = "now"
	StartEarliest = "earliest"
)

// NewSubscription asks an owner for a channel and its daughters.
type NewSubscription struct {
	Owner    string   `json:"owner,omitzero" doc:"The caller unless given."`
	Channel  string   `json:"channel"`
	Sink     Sink     `json:"sink"`
	Filters  []Filter `json:"filters,omitzero"`
	Ordering Ordering `json:"ordering,omitzero" enum:"subject,strict,none"`
	Start    string   `json:"start,omitzero" doc:"now (the default), earliest, a time or a cursor."`
	Purpose  string   `json:"purpose,omitzero" doc:"Why the consumer asks; shown to the owner."`

	Identifiers []Identifier `json:"identifiers,omitzero" doc:"Asks for these containers or other objects alone."`
}

// SubscriptionChange replaces the fields that it sets. Another channel, sink
// type or sink URL needs the owner's approval again.
type SubscriptionChange struct {
	Channel  string   `json:"channel,omitzero"`
	Sink     *Sink    `json:"sink,omitzero"`
	Filters  []Filter `json:"filters,omitzero"`
	Ordering Ordering `json:"ordering,omitzero" enum:"subject,strict,none"`
}

// Terms are an owner's conditions. On a subscription that was approved before,
// a term that is left out stays as it was.
type Terms struct {
	ExpiresAt   time.Time               `json:"expiresAt,omitzero"`
	History     *bool                   `json:"history,omitzero" doc:"The consumer may read what was published before approval."`
	Forward     *bool                   `json:"forward,omitzero" doc:"The consumer may pass what it is shown on, by a forwarding rule."`
	Disclosure  notification.Disclosure `json:"disclosure,omitzero" enum:"link,metadata,full"`
	Include     []string                `json:"include,omitzero" doc:"Those of the channel's included fields that the consumer gets."`
	Identifiers Identifiers             `json:"identifiers,omitzero" doc:"Absent, the grant covers everything; empty, nothing."`
	Filters     []Filter                `json:"filters,omitzero" doc:"The owner's own filters, which the consumer does not see."`
}

// Reason tells the other party why.
type Reason struct {
	Reason string `json:"reason,omitzero"`
}

// Subscription is a request and what came of it.
type Subscription struct {
	ID        string    `json:"id"`
	Status    Status    `json:"status"`
	Reason    string    `json:"reason,omitzero" doc:"Why it is not active."`
	HeldBy    []string  `json:"heldBy,omitzero" doc:"Who has paused or suspended it: consumer, owner, sink, operator, restore, register or peer."`
	Owner     string    `json:"owner"`
	Channel   string    `json:"channel"`
	Consumer  string    `json:"consumer"`
	Purpose   string    `json:"purpose,omitzero"`
	Sink      Sink      `json:"sink"`
	Filters   []Filter  `json:"filters,omitzero"`
	Ordering  Ordering  `json:"ordering"`
	Start     string    `json:"start"`
	CreatedAt time.Time `json:"createdAt"`
	Secret    string    `json:"secret,omitzero" doc:"Signs the webhooks. Shown once."`

	Peer       string       `json:"peer,omitzero" doc:"The other party's router, if that is not this one."`
	Role       string       `json:"role,omitzero"`
	Requested  []Identifier `json:"requestedIdentifiers,omitzero"`
	Facts      *Facts       `json:"facts,omitzero" doc:"What the registers say of the consumer. Shown to the owner alone."`
	PolicyNote string       `json:"policyNote,omitzero" doc:"Why the policy has not decided. Shown to the owner alone."`

	Grant           string                  `json:"grant,omitzero" doc:"A JWT, signed by the router, that states the approval."`
	ApprovedAt      time.Time               `json:"approvedAt,omitzero"`
	ExpiresAt       time.Time               `json:"expiresAt,omitzero"`
	ClosesAt        time.Time               `json:"closesAt,omitzero" doc:"When it ends because its channel is closed."`
	Publish         bool                    `json:"publish,omitzero" doc:"Its invitation lets the consumer publish on the channel."`
	History         bool                    `json:"history,omitzero"`
	Forward         bool                    `json:"forward,omitzero"`
	Disclosure      notification.Disclosure `json:"disclosure,omitzero"`
	Include         []string                `json:"include,omitzero"`
	IdentifierCount *int                    `json:"identifierCount,omitzero" doc:"Absent when the grant covers everything."`
	OwnerFilters    []Filter                `json:"ownerFilters,omitzero" doc:"Shown to the owner alone."`

	FilterErrors int64 `json:"filterErrors,omitzero" doc:"How often a filter failed to run, which is no match, since the router started."`

	Delivery *Delivery `json:"delivery,omitzero" doc:"Given when one subscription is fetched, and in a list with ?health=true."`
}

// SubscriptionQuery narrows the list of subscriptions.
type SubscriptionQuery struct {
	Role    string `query:"role" enum:"owner,consumer"`
	Status  Status `query:"status" enum:"pending,invited,active,paused,suspended,denied,revoked,expired,closed"`
	Channel string `query:"channel" doc:"Only subscriptions to this channel and its daughters."`
	Health  bool   `query:"health" doc:"Give the delivery of each, as far as that is quick, and without counting its backlog."`
	Paging
}

// Rotation replaces a webhook's secret.
type Rotation struct {
	Overlap *Duration `json:"overlap,omitzero" doc:"How long the old secret also signs: 24h unless given."`
}

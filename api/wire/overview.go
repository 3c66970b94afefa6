package wire

import (
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Looking asks for the latest notifications.
type Looking struct {
	Before     string `query:"before" doc:"The earlier value of the page before, or a time of publishing; now unless given."`
	Limit      int    `query:"limit" doc:"Notifications on a page: 100 unless given, at most 1000."`
	Identifier string `query:"identifier" doc:"Only notifications that name this container or other object."`
}

// Latest is one page of the log, the newest first. N is as in Notifications.
type Latest[N any] struct {
	Items   []N    `json:"items"`
	Earlier string `json:"earlier,omitzero" doc:"Set if there may be more, even on an empty page: pass it as before."`
	Next    string `json:"next,omitzero" doc:"Pass it as after to a reading, to get what follows this page."`
}

// TimelineQuery asks for all that the caller may see of a container, an order, or both.
type TimelineQuery struct {
	Identifier string `query:"identifier" doc:"A container or other object."`
	Channel    string `query:"channel" doc:"An order's channel, with its daughters, of any owner."`
}

// Timeline is in order of the events' own times.
type Timeline[N any] struct {
	Items   []Sighting[N] `json:"items"`
	Partial bool          `json:"partial,omitzero" doc:"Earlier notifications may be left out."`
}

// Sighting is a notification, and how the caller comes to see it.
type Sighting[N any] struct {
	Subscription string `json:"subscription,omitzero" doc:"Absent on the caller's own channel."`
	Notification N      `json:"notification"`
}

// Preview is the grant that some terms would give, and what it would show.
type Preview[N any] struct {
	ExpiresAt       time.Time               `json:"expiresAt,omitzero"`
	History         bool                    `json:"history,omitzero"`
	Forward         bool                    `json:"forward,omitzero"`
	Disclosure      notification.Disclosure `json:"disclosure"`
	Include         []string                `json:"include,omitzero"`
	IdentifierCount *int                    `json:"identifierCount,omitzero" doc:"Absent when the grant covers everything."`

	Items []N `json:"items" doc:"The latest notifications that the consumer would have had, had the grant been in force; the newest first."`
}

// TreeQuery asks for one level of the caller's channels.
type TreeQuery struct {
	Under string `query:"under" doc:"The name whose daughters are wanted; the top level unless given."`
	Paging
}

// Branch is a name in a tree of channels.
type Branch struct {
	Name         string   `json:"name"`
	Channel      *Channel `json:"channel,omitzero" doc:"Absent if only names below this one are channels."`
	HasDaughters bool     `json:"hasDaughters"`
	LastMinute   int      `json:"lastMinute" doc:"Notifications on it and its daughters in the last minute."`
}

// Traffic is the last hour of a router, as one node has seen it since it started.
type Traffic struct {
	Node    string          `json:"node"`
	Samples []TrafficSample `json:"samples" doc:"One for every ten seconds, the oldest first."`
}

// TrafficSample is the rates since the sample before, and the lag at its end.
type TrafficSample struct {
	At         time.Time `json:"at"`
	Published  float64   `json:"published" doc:"Notifications a second, on the whole router."`
	Delivered  float64   `json:"delivered" doc:"Notifications a second, by this node."`
	Failed     float64   `json:"failed" doc:"Notifications a second in this node's failed attempts."`
	Lag        float64   `json:"lag" doc:"Seconds that this node's oldest notification for a working sink has waited."`
	FailingLag float64   `json:"failingLag" doc:"The same for sinks that fail."`
}

// TestDelivery is what came of one push that was only a test.
type TestDelivery struct {
	Delivered bool     `json:"delivered"`
	Cause     string   `json:"cause,omitzero" doc:"Why it was not."`
	Took      Duration `json:"took"`
}

// NewConsoleLink asks for a link that signs a party in to the console.
type NewConsoleLink struct {
	Party    string   `json:"party"`
	Operator bool     `json:"operator,omitzero" doc:"With an operator's rights."`
	ValidFor Duration `json:"validFor,omitzero" doc:"15m unless given, at most 24h."`
}

// ConsoleLink signs its first user in.
type ConsoleLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

package wire

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// NewRule forwards the notifications of some sources along routes.
type NewRule struct {
	Name     string       `json:"name"`
	Sources  []RuleSource `json:"sources"`
	Routes   []Route      `json:"routes,omitzero"`
	Ordering Ordering     `json:"ordering,omitzero" enum:"strict,subject,none" doc:"strict unless given."`
	Start    string       `json:"start,omitzero" doc:"Where a source begins when it is added: now (the default), earliest, a time or a cursor."`
	Paused   bool         `json:"paused,omitzero" doc:"Nothing is forwarded or fetched, and nothing is lost."`
}

// RuleSource is one of the caller's channels with its daughters, or one of its
// subscriptions. A channel alone can be written as a string.
type RuleSource struct {
	Channel      string        `json:"channel,omitzero"`
	Subscription string        `json:"subscription,omitzero" doc:"Its grant must allow forwarding."`
	JetStream    *StreamSource `json:"jetstream,omitzero" doc:"An outside stream whose messages are published on channel."`
}

// UnmarshalJSONFrom reads a string or an object.
func (s *RuleSource) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &s.Channel)
	}
	type object RuleSource
	return json.UnmarshalDecode(dec, (*object)(s))
}

// MarshalJSONTo writes a channel alone as a string.
func (s RuleSource) MarshalJSONTo(enc *jsontext.Encoder) error {
	if s == (RuleSource{Channel: s.Channel}) {
		return json.MarshalEncode(enc, s.Channel)
	}
	type object RuleSource
	return json.MarshalEncode(enc, object(s))
}

// NATSServer is an outside NATS server or cluster, and how to be let in.
type NATSServer struct {
	URL      string   `json:"url" doc:"tls://host:port, or nats://host:port in a range that the operator opened. Commas separate a cluster's servers."`
	User     string   `json:"user,omitzero"`
	Password string   `json:"password,omitzero"`
	Token    string   `json:"token,omitzero"`
	Creds    string   `json:"creds,omitzero" doc:"The text of a .creds file."`
	TLS      *SinkTLS `json:"tls,omitzero"`
}

// StreamSource is a JetStream stream on an outside server.
type StreamSource struct {
	NATSServer
	Stream   string `json:"stream"`
	Subject  string `json:"subject,omitzero" doc:"Only the messages on this subject, which may have wildcards."`
	Consumer string `json:"consumer,omitzero" doc:"The durable pull consumer. The router creates it if it is missing, and names it unless given."`
}

// Route leads the notifications that match it to destinations. With neither
// label nor filters it takes all.
type Route struct {
	Label        string        `json:"label,omitzero" doc:"A regular expression (RE2) to find in the label."`
	Filters      []Filter      `json:"filters,omitzero"`
	Default      bool          `json:"default,omitzero" doc:"Takes what no other route matches."`
	Spread       bool          `json:"spread,omitzero" doc:"Each subject goes to one of the destinations, not to all."`
	Destinations []Destination `json:"destinations"`
}

// Destination is where a route leads: one of channel, router, webhook and nats.
// With a name alone it is the destination of that name elsewhere in the rule.
type Destination struct {
	Name    string              `json:"name,omitzero" doc:"A destination that keeps its name keeps its position, whatever else changes."`
	Channel string              `json:"channel,omitzero"`
	Owner   string              `json:"owner,omitzero" doc:"Of the channel; the caller unless given."`
	Router  *RouterDestination  `json:"router,omitzero"`
	Webhook *WebhookDestination `json:"webhook,omitzero"`
	NATS    *NATSDestination    `json:"nats,omitzero"`
}

// RouterDestination is a channel on another router.
type RouterDestination struct {
	URL    string      `json:"url" doc:"The channel's: https://router.example/v1/channels/OWNER/NAME."`
	Key    string      `json:"key,omitzero" doc:"The channel's publish key."`
	OAuth2 *SinkOAuth2 `json:"oauth2,omitzero"`
	TLS    *SinkTLS    `json:"tls,omitzero"`
}

// WebhookDestination has the settings of a subscription's webhook.
type WebhookDestination struct {
	URL         string            `json:"url"`
	Headers     map[string]string `json:"headers,omitzero"`
	OAuth2      *SinkOAuth2       `json:"oauth2,omitzero"`
	TLS         *SinkTLS          `json:"tls,omitzero"`
	Batch       int               `json:"batch,omitzero"`
	RateLimit   float64           `json:"rateLimit,omitzero"`
	Concurrency int               `json:"concurrency,omitzero"`
}

// NATSDestination is a subject on an outside server.
type NATSDestination struct {
	NATSServer
	Subject   string `json:"subject"`
	JetStream bool   `json:"jetstream,omitzero" doc:"A stream must confirm each message."`
}

// Rule is a rule as it was given, with its secrets hidden, and how it fares.
type Rule struct {
	NewRule
	CreatedAt time.Time `json:"createdAt"`
	ChangedAt time.Time `json:"changedAt"`

	SourceStates []SourceState      `json:"sourceStates"`
	RouteStates  []RouteState       `json:"routeStates" doc:"In the order of routes."`
	Destinations []DestinationState `json:"destinations"`
}

// RouteState is how a route fares, since the router started or the routes were changed.
type RouteState struct {
	Forwarded int64 `json:"forwarded" doc:"Counted once for each destination."`
}

// SourceState is how a source fares. Counters run since the router started.
type SourceState struct {
	Source    string `json:"source"`
	Stopped   string `json:"stopped,omitzero" doc:"Why nothing comes from it."`
	Forwarded int64  `json:"forwarded,omitzero" doc:"From a channel or subscription, counted once for each destination."`
	Stored    int64  `json:"stored,omitzero" doc:"Messages from an outside stream."`
	Refused   int64  `json:"refused,omitzero"`
}

// DestinationState is how a destination fares. Counters run since the router started.
type DestinationState struct {
	Name      string `json:"name" doc:"As given, or else the address."`
	Address   string `json:"address"`
	Secret    string `json:"secret,omitzero" doc:"Signs the webhooks. Shown once."`
	Forwarded int64  `json:"forwarded"`
	Cut       int64  `json:"cut" doc:"Notifications that would have gone round in a cycle."`
	Failed    int64  `json:"failed" doc:"Attempts."`

	Delivery *Delivery `json:"delivery,omitzero" doc:"Over all sources. Given when one rule is fetched."`
}

// RuleSet is a file of rules. All are checked before any is changed.
type RuleSet struct {
	Rules []NewRule `json:"rules"`
	Prune bool      `json:"prune,omitzero" doc:"Delete the caller's rules that are not in the set."`
	Check bool      `json:"check,omitzero" doc:"Tell what would change, and change nothing."`
}

// RuleChange is what applying a set does to one rule.
type RuleChange string

// The changes.
const (
	RuleCreated   RuleChange = "created"
	RuleChanged   RuleChange = "changed"
	RuleUnchanged RuleChange = "unchanged"
	RuleDeleted   RuleChange = "deleted"
)

// AppliedRule is the outcome for one rule of a set.
type AppliedRule struct {
	Name    string            `json:"name"`
	Change  RuleChange        `json:"change" enum:"created,changed,unchanged,deleted"`
	Secrets map[string]string `json:"secrets,omitzero" doc:"Of new webhooks, by destination. Shown once."`
}

// Activity is what a rule has done, once or several times for the same reason.
type Activity struct {
	At           time.Time `json:"at" doc:"The last time."`
	What         string    `json:"what" enum:"forwarded,cut,waiting,failed,stored,refused"`
	Source       string    `json:"source,omitzero"`
	Destination  string    `json:"destination,omitzero"`
	Count        int64     `json:"count"`
	Notification string    `json:"notification,omitzero" doc:"The last one."`
	Reason       string    `json:"reason,omitzero"`
}

// DryRun asks where an event would go, or else a source's recent notifications.
type DryRun struct {
	Source string         `json:"source,omitzero" doc:"The rule's first unless given."`
	Event  jsontext.Value `json:"event,omitzero" doc:"Any JSON that can be published."`
	After  string         `json:"after,omitzero" doc:"earliest, a time or a cursor; an hour ago unless given."`
	Limit  int            `json:"limit,omitzero" doc:"100 unless given, at most 1000."`
	Routes []Route        `json:"routes,omitzero" doc:"Tried in place of the rule's own."`
}

// Routed is where one notification would go.
type Routed struct {
	Notification string   `json:"notification,omitzero"`
	Label        string   `json:"label,omitzero"`
	Subject      string   `json:"subject,omitzero"`
	Routes       []int    `json:"routes" doc:"Those that fire, counted from 0."`
	Destinations []string `json:"destinations"`
}

// RuleDeadLetter is a notification that a destination has not taken.
type RuleDeadLetter struct {
	DeadLetter
	Destination string `json:"destination"`
}

// RuleRedrive sends a rule's dead letters again.
type RuleRedrive struct {
	Destination string `json:"destination,omitzero" doc:"All of them unless given."`
}

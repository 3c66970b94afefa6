package wire

import (
	"time"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Placement names the part of an event that chooses its daughter channel.
type Placement string

// The ways to place events in the tree.
const (
	ByBizStep Placement = "bizStep"
	BySubject Placement = "subject"
)

// Settings are what an owner sets on one channel. An unset field in the first
// group is inherited from the nearest ancestor that sets it; the second group
// is never inherited. In a PATCH, null unsets a field.
type Settings struct {
	LinkTemplate       *string                  `json:"linkTemplate,omitzero" doc:"A URL with any of {id}, {eventID}, {channel} and {subject} in it."`
	Disclosure         *notification.Disclosure `json:"disclosure,omitzero" enum:"link,metadata,full"`
	Include            []string                 `json:"include,omitzero" doc:"Fields added to metadata, such as bizTransactionList."`
	AutoCreate         *bool                    `json:"autoCreate,omitzero" doc:"Publishing to an unknown daughter creates it."`
	RequireIdentifiers *bool                    `json:"requireIdentifiers,omitzero" doc:"A grant that names no identifiers covers nothing."`
	Policy             []PolicyRule             `json:"policy,omitzero" doc:"Decides on requests. An isolated channel inherits none."`

	Description *string    `json:"description,omitzero"`
	Isolated    *bool      `json:"isolated,omitzero" doc:"Subscriptions to ancestors do not cover this channel."`
	Listed      *bool      `json:"listed,omitzero" doc:"The channel appears in the catalogue."`
	PlaceBy     *Placement `json:"placeBy,omitzero" enum:"bizStep,subject" doc:"Each event goes to the daughter named after this part of it."`
}

// NewChannel creates a channel that the caller owns.
type NewChannel struct {
	Name string `json:"name"`
	Settings
}

// Channel is a channel with the settings in force. Others than its owner see
// only the first group of fields.
type Channel struct {
	Owner       string                  `json:"owner"`
	Name        string                  `json:"name"`
	Description string                  `json:"description,omitzero"`
	Listed      bool                    `json:"listed"`
	Disclosure  notification.Disclosure `json:"disclosure"`
	Include     []string                `json:"include,omitzero"`
	ClosedAt    time.Time               `json:"closedAt,omitzero"`
	GraceUntil  time.Time               `json:"graceUntil,omitzero" doc:"When a closed channel's subscriptions end."`

	LinkTemplate       string       `json:"linkTemplate,omitzero"`
	AutoCreate         bool         `json:"autoCreate,omitzero"`
	RequireIdentifiers bool         `json:"requireIdentifiers,omitzero"`
	Isolated           bool         `json:"isolated,omitzero"`
	PlaceBy            Placement    `json:"placeBy,omitzero"`
	Policy             []PolicyRule `json:"policy,omitzero"`
	Own                *Settings    `json:"own,omitzero" doc:"What is set on this channel itself."`
	CreatedAt          time.Time    `json:"createdAt,omitzero"`
}

// ChannelQuery narrows the list of channels.
type ChannelQuery struct {
	Owner string `query:"owner"`
	Under string `query:"under" doc:"Only this channel and its daughters."`

	Listed bool   `query:"listed" doc:"Only the catalogue."`
	Search string `query:"search" doc:"Only channels with this text in their owner, name or description, in any case."`
	Paging
}

// PublishKey lets a system that cannot fetch tokens publish on one channel.
type PublishKey struct {
	Key string `json:"key" doc:"Shown once."`
	URL string `json:"url" doc:"The channel's events URL with the key in it."`
}

package notification

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
)

// Record is the stored form of one notification. It holds only what its
// channel disclosed when it was published.
type Record struct {
	ID        string `json:"id"`
	Owner     string `json:"owner"`
	Channel   string `json:"channel"`
	ChannelID string `json:"channelID"`
	Publisher string `json:"publisher"`

	// Cause is the party whose act an entry of the audit trail records.
	Cause string `json:"cause,omitzero"`

	// Fence is the depth of the nearest isolated channel at or above Channel,
	// at the time of publishing. No subscription above that sees the record.
	Fence int `json:"fence,omitzero"`

	// Broadcast marks the router's own word to a channel's subscribers, such as
	// its closing. They get it whatever their filters and identifiers.
	Broadcast bool `json:"broadcast,omitzero"`

	// NamedAfter and LinkedBy say where Channel's last segment and Data.Link
	// came from, so that a view can withhold them along with their source.
	NamedAfter Provenance `json:"namedAfter,omitzero"`
	LinkedBy   Provenance `json:"linkedBy,omitzero"`

	// These are the Passage of a forwarded record, up to and including its own
	// channel. Borrowed marks a link that its publisher only passed on.
	Origin   string   `json:"origin,omitzero"`
	OriginID string   `json:"originID,omitzero"`
	Borrowed bool     `json:"borrowed,omitzero"`
	Hops     []string `json:"hops,omitzero"`

	// Relayed is set on a record in a mirror, and is all that a consumer sees of it.
	Relayed *Relayed `json:"relayed,omitzero"`

	TraceParent string    `json:"traceparent,omitzero"`
	Label       string    `json:"label,omitzero"`
	Time        time.Time `json:"time"`
	Data        Data      `json:"data"`
}

// Account is the party that the record's bytes count against.
func (r *Record) Account() string { return cmp.Or(r.Cause, r.Publisher) }

// Provenance is the part of an event that a name or link was made from.
// It is empty for one that tells nothing about the event.
type Provenance string

// The provenances.
const (
	FromSubject   Provenance = "subject"
	FromBizStep   Provenance = "bizStep"
	FromPublisher Provenance = "publisher"
)

// Encode returns the record's stored form.
func (r *Record) Encode() ([]byte, error) {
	if r.Relayed != nil {
		r = new(*r)
		r.Data = Data{}
	}
	return json.Marshal(r, verbatim)
}

// Decode reads a stored record.
func (r *Record) Decode(stored []byte) error {
	if err := json.Unmarshal(stored, r); err != nil || r.Relayed == nil {
		return err
	}
	return r.readRelayed()
}

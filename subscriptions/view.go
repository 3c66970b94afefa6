package subscriptions

import (
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// MaxPush is the size that a push stays within, short of full disclosure.
const MaxPush = 64 << 10

// View is one notification as one grant may see it. Sinks and readers take
// nothing else. It is encoded when first needed.
type View struct {
	entry *Entry
	base  string
	shape notification.Shape
	shown []bool // for each of the entry's identifiers; nil if all are

	once        sync.Once
	whole, push []byte
	named       uint64
}

// Unrestricted returns the view of a notification that is not from the log.
func Unrestricted(n *notification.Notification) (*View, error) {
	whole, err := n.Encode()
	v := &View{entry: &Entry{Record: notification.Record{ID: n.ID}}}
	v.once.Do(func() { v.whole, v.push = whole, whole })
	return v, err
}

// ID is the notification's id.
func (v *View) ID() string { return v.entry.ID }

// TraceParent is the notification's, or "". It is safe in a header, even if
// another router wrote it.
func (v *View) TraceParent() string {
	if v.entry.Relayed != nil {
		return notification.TraceParent(v.entry.Relayed.Notification.TraceParent)
	}
	return notification.TraceParent(v.entry.TraceParent)
}

// Named is a hash of the identifiers that the view shows. When a grant gains a
// container, the same notification is news again, and this tells the two apart.
func (v *View) Named() uint64 {
	v.once.Do(v.encode)
	return v.named
}

// Whole is the CloudEvent with all that the grant shows.
func (v *View) Whole() []byte {
	v.once.Do(v.encode)
	return v.whole
}

// Push is the CloudEvent to push: the whole, with long lists cut.
func (v *View) Push() []byte {
	v.once.Do(v.encode)
	return v.push
}

// MarshalJSON returns the whole CloudEvent.
func (v *View) MarshalJSON() ([]byte, error) { return v.Whole(), nil }

// OrderKey is the same for notifications with one subject, or with none on one channel.
func (v *View) OrderKey() string {
	if len(v.entry.Keys) == 0 || v.shape.Disclosure == notification.Link {
		return v.entry.ChannelID
	}
	return v.entry.Keys[max(0, slices.Index(v.shown, true))]
}

// Names reports whether the view shows the identifier with this key.
func (v *View) Names(key string) bool {
	for i, named := range v.entry.Keys {
		if named == key && v.shows(i) {
			return true
		}
	}
	return false
}

// shows reports whether the view shows the entry's i-th identifier.
func (v *View) shows(i int) bool {
	return v.shape.Disclosure != notification.Link && (v.shown == nil || v.shown[i])
}

// withholds reports whether the view hides this part of the event.
func (v *View) withholds(part notification.Provenance) bool {
	return part == notification.FromSubject && !v.shows(0) ||
		part == notification.FromBizStep && v.shape.Disclosure == notification.Link
}

// Notification returns the whole CloudEvent as a value, which shares its lists
// with other views.
func (v *View) Notification() *notification.Notification {
	e := v.entry
	if e.Relayed != nil {
		n := e.Relayed.Notification
		n.Cursor = e.Cursor
		return &n
	}
	n := &notification.Notification{
		SpecVersion: "1.0", ID: e.ID, Type: e.Channel, Time: e.Time.UTC(), DataContentType: "application/json",
		Owner: e.Owner, Publisher: e.Publisher, Label: e.Label, Cursor: e.Cursor, TraceParent: e.TraceParent,
		Data: e.Data,
	}
	bare := v.shape.Disclosure == notification.Link
	if bare || v.shown != nil {
		v.redact(n)
	}
	if n.Data = v.shape.Apply(n.Data); bare {
		n.Label = ""
	}
	// Settings and grants that would lead here are refused, but a record may
	// be older than both.
	if v.withholds(e.LinkedBy) {
		n.Data.Link = ""
	}
	if v.withholds(e.NamedAfter) {
		n.Type = channels.Parent(n.Type)
	}
	if e.Origin != "" {
		v.tellPassage(n)
	}
	n.Source, n.Subject = channels.URL(v.base, e.Owner, n.Type), n.Data.What.Subject()
	return n
}

func (v *View) encode() {
	n := v.Notification()
	if relayed := v.entry.Relayed; relayed != nil {
		v.whole = relayed.With(n.Cursor)
		n.Seal, n.SealPath = "", "" // they would not hold for a push that is cut
	} else {
		v.whole = mustEncode(n)
	}
	v.push = v.whole
	for id := range n.Data.What.Identifiers() {
		v.named += xxhash.Sum64String(id)
	}
	// No entry of a list takes less than four bytes.
	for keep := MaxPush / 4; len(v.push) > MaxPush && v.shape.Disclosure != notification.Full && keep > 0; {
		keep = min(keep*7/8, n.Data.Longest()*MaxPush/len(v.push))
		n.Data.Cut(keep)
		v.push = mustEncode(n)
	}
}

// mustEncode cannot fail: the record was encoded when it was stored, and a
// notification adds only the router's own text.
func mustEncode(n *notification.Notification) []byte {
	encoded, err := n.Encode()
	if err != nil {
		panic(err)
	}
	return encoded
}

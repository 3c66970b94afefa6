package notification

import "time"

// Event is one event as a reader found it, before any channel has decided
// what to keep.
type Event struct {
	Data Data

	// Label is the label that the event gave itself, if any.
	Label string

	// Time is Data.When.EventTime as an instant; zero if the event has none.
	Time time.Time

	// Fingerprint is a hash of the whole event, withheld fields too, that
	// ignores layout. It is nil for an event with neither id nor time, which
	// is never taken for a repeat.
	Fingerprint []byte

	// Opaque marks a payload that is neither EPCIS nor DCSA, and that any
	// disclosure short of full would lose.
	Opaque bool

	// TraceParent, if set, takes the place of the publication's.
	TraceParent string

	// Passage is nil unless the event was a notification before.
	Passage *Passage
}

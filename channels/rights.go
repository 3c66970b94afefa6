package channels

import (
	"iter"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

// Closing is the end of a channel and its daughters. Nothing is published from
// At; subscriptions end at Until.
type Closing struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`

	Announced bool `json:"announced,omitzero"` // the final notification is out
	Done      bool `json:"done,omitzero"`      // the subscriptions have ended
}

// RequireOpen refuses a name at or below a closed channel.
func (r Resolved) RequireOpen() error {
	if r.Closed == nil {
		return nil
	}
	return problem.Conflict.New("channel %s was closed at %s; use another channel", r.Closed.Name, r.Closed.Closing.At.Format(time.RFC3339))
}

// Publishers yields a party's publish grants that cover a name, expired ones
// too, each with the channel that it is on.
func (t Tree) Publishers(owner, name, party string) iter.Seq2[*Channel, wire.Publisher] {
	return func(yield func(*Channel, wire.Publisher) bool) {
		for at := range Lineage(name) {
			channel := t.Store.Get(Key(owner, at))
			if channel == nil {
				continue
			}
			for _, grant := range channel.Publishers {
				if grant.Party == party && !yield(channel, grant) {
					return
				}
			}
			if value(channel.Settings().Isolated) {
				return
			}
		}
	}
}

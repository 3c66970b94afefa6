package channels

import (
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// countingStore has only what Resolve needs.
type countingStore struct {
	Store
	rows     map[string]*Channel
	revision uint64
	reads    int
}

func (s *countingStore) put(c *Channel) {
	s.rows[Key(c.Owner, c.Name)] = c
	s.revision++
}

func (s *countingStore) Get(key string) *Channel {
	s.reads++
	return s.rows[key]
}

func (s *countingStore) Revision() uint64 { return s.revision }

func TestAMemoHoldsUntilAnAncestorChanges(t *testing.T) {
	store := &countingStore{rows: map[string]*Channel{}}
	store.put(&Channel{Owner: "terminal", Name: "cargo.in"})
	var memo Memo
	disclosure := func() notification.Disclosure {
		return memo.Resolve(Tree{Store: store}, "terminal", "cargo.in").Shape.Disclosure
	}
	first, reads := disclosure(), store.reads
	if again := disclosure(); first != notification.Metadata || again != first || store.reads != reads {
		t.Errorf("it gave %s, and then %s with %d more reads", first, again, store.reads-reads)
	}
	store.put(&Channel{Owner: "terminal", Name: "cargo", Set: &wire.Settings{Disclosure: new(notification.Link)}})
	if got := disclosure(); got != notification.Link {
		t.Errorf("after its parent was narrowed to link it gave %s", got)
	}
}

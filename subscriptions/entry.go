package subscriptions

import (
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// Entry is a record at its place in the log. Entries are shared between
// readers, and nobody changes one that has been appended.
type Entry struct {
	notification.Record

	Seq    uint64
	Stored time.Time
	Cursor string
	Size   int // bytes stored

	// Keys holds the epcis.Key of each of the record's identifiers, in order.
	Keys []string

	channel channels.Memo

	mu    sync.Mutex
	views []*View // those with no identifier removed, which grants share

	mentionsOnce sync.Once
	mentions     []mention
	cargo        []string // keys of the identifiers that its texts hold, its own or not
}

// broadcastKey is the one key of a broadcast, which every access asks for.
// It is not UTF-8, so no identifier has it.
const broadcastKey = "\xff"

// FindKeys sets Keys from the record.
func (e *Entry) FindKeys() {
	if e.Keys = nil; e.Broadcast {
		e.Keys = []string{broadcastKey}
	}
	for id := range e.Data.What.Identifiers() {
		e.Keys = append(e.Keys, epcis.Key(id))
	}
}

// sharedView returns the one view of the whole entry in a shape, so that it is
// encoded once for all who see it so.
func (e *Entry) sharedView(base string, shape notification.Shape) *View {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range e.views {
		if v.shape == shape {
			return v
		}
	}
	v := &View{entry: e, base: base, shape: shape}
	e.views = append(e.views, v)
	return v
}

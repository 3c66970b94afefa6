package channels

import "sync/atomic"

// Memo remembers how one name in the stored tree resolves, until any channel changes.
type Memo struct{ last atomic.Pointer[remembered] }

type remembered struct {
	Resolved
	revision uint64
}

// Resolve is that of the tree. Give it the same name each time.
func (m *Memo) Resolve(t Tree, owner, name string) *Resolved {
	revision, last := t.Store.Revision(), m.last.Load()
	if last == nil || last.revision != revision {
		last = &remembered{t.Resolve(owner, name), revision}
		m.last.Store(last)
	}
	return &last.Resolved
}

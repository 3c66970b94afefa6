package subscriptions

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis"
)

// Edit is what an owner asks to have changed in a scope.
type Edit struct {
	wire.IdentifierChange

	// Replace makes Add the whole scope.
	Replace bool

	// End is the position after which an identifier with no From is covered.
	End uint64
}

// Plan returns the next change, which carries out an edit.
func (s *Scope) Plan(subscription string, edit Edit) (*ScopeChange, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := &ScopeChange{Subscription: subscription, Version: s.version + 1}
	changed, err := edit.windows(c.Version)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{}
	for _, id := range edit.Remove {
		if key := epcis.Key(strings.TrimSpace(id)); s.windows.get(key) != nil {
			gone[key] = true
		}
	}
	for key, added := range changed {
		f := windowsExtended
		if gone[key] {
			f = windowsRemoved
		} else if edit.Replace {
			f = windowsReplaced
		}
		if changed[key] = reopen(s.windows.get(key), added, f); len(changed[key]) > maxWindows {
			return nil, problem.Invalid.New("%s would have more than %d windows; remove it, and in a next call add those that still matter", added[0].ID, maxWindows)
		}
		delete(gone, key)
		c.Windows = append(c.Windows, changed[key]...)
	}
	if storedBytes(c.Windows) > maxScopeBytes || !edit.Replace && !s.fits(changed, gone) {
		return nil, errScopeTooLarge
	}
	if c.Whole = edit.Replace || c.Slot() == 0; !c.Whole {
		c.Remove = slices.Collect(maps.Keys(gone))
	} else if !edit.Replace {
		for key, windows := range s.windows.all() {
			if changed[key] == nil && !gone[key] {
				c.Windows = append(c.Windows, windows...)
			}
		}
	}
	return c, nil
}

// CopyOf returns the next change, which makes this scope cover just what another does.
func (s *Scope) CopyOf(subscription string, other *Scope) *ScopeChange {
	c := &ScopeChange{Subscription: subscription, Version: s.Version() + 1, Whole: true}
	other.mu.RLock()
	defer other.mu.RUnlock()
	for _, windows := range other.windows.all() {
		for _, w := range windows {
			w.Version = c.Version
			c.Windows = append(c.Windows, w)
		}
	}
	return c
}

// fits reports whether the scope stays within its limits after a change.
func (s *Scope) fits(changed map[string][]Window, gone map[string]bool) bool {
	size, bytes := s.windows.count-len(gone), s.bytes
	for key := range gone {
		bytes -= storedBytes(s.windows.get(key))
	}
	for key, windows := range changed {
		if bytes += storedBytes(windows) - storedBytes(s.windows.get(key)); s.windows.get(key) == nil {
			size++
		}
	}
	return size <= MaxScope && bytes <= maxScopeBytes
}

var errScopeTooLarge = problem.TooLarge.New("a grant holds at most %d identifiers, and %d MB with their windows; remove those that are done",
	MaxScope, maxScopeBytes/1_000_000)

// windows checks the added identifiers, and returns their windows by key.
func (e Edit) windows(version uint64) (map[string][]Window, error) {
	if len(e.Add) > MaxScope {
		return nil, errScopeTooLarge
	}
	list := "add"
	if e.Replace {
		list = "identifiers"
	}
	windows := make(map[string][]Window, len(e.Add))
	for i, given := range e.Add {
		w := Window{ID: strings.TrimSpace(given.ID), From: instantOf(given.From), Until: instantOf(given.Until), Version: version}
		if given.From.IsZero() {
			w.After = e.End
		}
		key, fault := epcis.Key(w.ID), ""
		switch {
		case w.ID == "" || len(w.ID) > maxIdentifier || strings.ContainsFunc(w.ID, unicode.IsControl):
			fault = fmt.Sprintf("give an id of 1 to %d bytes of plain text", maxIdentifier)
		case epcis.IsPattern(key):
			fault = "a pattern is not an identifier; put it in the grant's filters, under MATCH_anyEPC"
		case w.From >= w.end():
			fault = "until must be later than from"
		case len(windows[key]) >= maxWindows:
			fault = fmt.Sprintf("an identifier has at most %d windows", maxWindows)
		}
		if fault != "" {
			return nil, problem.In(fmt.Sprintf("%s[%d]", list, i), "%s", fault)
		}
		windows[key] = append(windows[key], w)
	}
	return windows, nil
}

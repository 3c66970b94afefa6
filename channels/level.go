package channels

import (
	"iter"
	"strings"
)

// Level yields the names one level below a name, or the top ones below "", that
// are channels or have some below them. Each comes with a key by which they are
// in order, and none has a key before first. It passes over what lies deeper
// without reading it.
func (t Tree) Level(owner, under, first string) iter.Seq2[string, string] {
	prefix := Key(owner, "")
	if under != "" {
		prefix += under + "."
	}
	return func(yield func(key, name string) bool) {
		for from := max(first, prefix); from != ""; {
			rest := t.Store.From(from)
			from = ""
			for key := range rest {
				below, within := strings.CutPrefix(key, prefix)
				if !within {
					return
				}
				level, _, deeper := strings.Cut(below, ".")
				own, name := prefix+level, (prefix + level)[len(owner)+1:]
				if !deeper {
					if !yield(own, name) {
						return
					}
					continue
				}
				// No name has a ~, which sorts after all that a name can have.
				if from = own + ".~"; t.Store.Get(own) == nil && !yield(from, name) {
					return
				}
				break
			}
		}
	}
}

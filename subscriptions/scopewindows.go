package subscriptions

import (
	"iter"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/epcis"
)

// windowsByKey holds a scope's windows by the epcis.Key of their identifier.
// Grants hold identifiers by the million, so it points into the last change
// that was whole, which takes a third of what a map does, and keeps a map only
// for the changes since.
type windowsByKey struct {
	whole   []Window
	sorted  []keyRange
	changed map[string][]Window // nil for a key that is removed
	count   int                 // of keys
}

// keyRange is where one identifier's windows are in a list.
type keyRange struct {
	key      string
	from, to int32
}

// sortByKey takes windows of which those of one identifier are adjacent.
func sortByKey(windows []Window) windowsByKey {
	ranges := make([]keyRange, 0, len(windows))
	for i, w := range windows {
		if key := epcis.Key(w.ID); i == 0 || key != ranges[len(ranges)-1].key {
			ranges = append(ranges, keyRange{key: key, from: int32(i)})
		}
		ranges[len(ranges)-1].to = int32(i + 1)
	}
	slices.SortFunc(ranges, func(a, b keyRange) int { return strings.Compare(a.key, b.key) })
	return windowsByKey{whole: windows, sorted: ranges, count: len(ranges)}
}

func (k *windowsByKey) at(r keyRange) []Window { return k.whole[r.from:r.to:r.to] }

// get returns nil for a key that is not there.
func (k *windowsByKey) get(key string) []Window {
	if windows, changed := k.changed[key]; changed {
		return windows
	}
	if i, found := slices.BinarySearchFunc(k.sorted, key, func(r keyRange, key string) int { return strings.Compare(r.key, key) }); found {
		return k.at(k.sorted[i])
	}
	return nil
}

// set replaces a key's windows; nil removes it.
func (k *windowsByKey) set(key string, windows []Window) {
	if k.get(key) != nil {
		k.count--
	}
	if windows != nil {
		k.count++
	}
	if k.changed == nil {
		k.changed = map[string][]Window{}
	}
	k.changed[key] = windows
}

func (k *windowsByKey) all() iter.Seq2[string, []Window] {
	return func(yield func(string, []Window) bool) {
		for _, r := range k.sorted {
			if _, changed := k.changed[r.key]; !changed && !yield(r.key, k.at(r)) {
				return
			}
		}
		for key, windows := range k.changed {
			if windows != nil && !yield(key, windows) {
				return
			}
		}
	}
}

// without lists the keys that other lacks.
func (k *windowsByKey) without(other *windowsByKey) (keys []string) {
	for key := range k.all() {
		if other.get(key) == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

package subscriptions

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const days = 8

var boxes = []string{"CSQU3054383", "APZU4812090", "MSKU9070323"}

// day is the start of a day, or no bound for 0.
func day(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)
}

func entryOf(box string, on int, seq uint64) *Entry {
	e := &Entry{Seq: seq}
	e.Time, e.Data.What.EPCs = day(on), []string{box}
	e.FindKeys()
	return e
}

// stretch is a window as the set of days that it covers.
type stretch struct {
	days  uint // a bit for each; bit 0 is all the time before the first day
	after uint64
}

func stretchOf(id wire.Identifier, end uint64) stretch {
	var s stretch
	for n := range days + 2 {
		if !day(n).Before(id.From) && (id.Until.IsZero() || day(n).Before(id.Until)) {
			s.days |= 1 << n
		}
	}
	if id.From.IsZero() {
		s.after = end
	}
	return s
}

// model keeps every stretch of each box, with no regard to size.
type model map[string][]stretch

func (m model) covers(e *Entry) bool {
	return slices.ContainsFunc(m[e.Keys[0]], func(s stretch) bool { return s.days&(1<<e.Time.Day()) != 0 && e.Seq > s.after })
}

func (m model) edited(edit Edit) model {
	added, next := model{}, model{}
	for _, id := range edit.Add {
		box := strings.TrimPrefix(id.ID, "urn:epc:id:bic:")
		added[box] = append(added[box], stretchOf(id, edit.End))
	}
	for box, stretches := range m {
		removed := slices.Contains(edit.Remove, box)
		for _, old := range stretches {
			displaced := slices.ContainsFunc(stretches, func(wider stretch) bool {
				return old.days&^wider.days == 0 && slices.ContainsFunc(added[box], func(s stretch) bool { return s.days&wider.days != 0 })
			})
			if !removed && !edit.Replace && !displaced {
				next.add(box, old)
			}
			for _, s := range added[box] {
				if !removed {
					next.add(box, stretch{old.days & s.days, old.after})
				}
			}
		}
	}
	for box, stretches := range added {
		for _, s := range stretches {
			next.add(box, s)
		}
	}
	return next
}

func (m model) add(box string, s stretch) {
	if s.days != 0 && !slices.Contains(m[box], s) {
		m[box] = append(m[box], s)
	}
}

func randomEdit(dice *rand.Rand, end uint64) Edit {
	edit := Edit{Replace: dice.IntN(12) == 0, End: end}
	for range dice.IntN(3) {
		from := dice.IntN(days)
		until := []int{0, from + 2 + dice.IntN(days-from)}[dice.IntN(2)]
		spelling := []string{"", "urn:epc:id:bic:"}[dice.IntN(2)]
		edit.Add = append(edit.Add, wire.Identifier{ID: spelling + boxes[dice.IntN(len(boxes))], From: day(from), Until: day(until)})
	}
	if !edit.Replace && dice.IntN(3) == 0 {
		edit.Remove = []string{boxes[dice.IntN(len(boxes))]}
	}
	return edit
}

// rows is the store, which keeps the last change in each slot.
type rows map[int][]byte

func (r rows) edit(t *testing.T, scope *Scope, edit Edit) (added, removed []string) {
	t.Helper()
	change, err := scope.Plan("sub", edit)
	if err == nil {
		r[change.Slot()], err = json.Marshal(change)
	}
	if err != nil {
		t.Fatal(err)
	}
	return scope.Apply(change)
}

func (r rows) load(t *testing.T) *Scope {
	t.Helper()
	var changes []*ScopeChange
	for _, row := range r {
		change := new(ScopeChange)
		if err := json.Unmarshal(row, change); err != nil {
			t.Fatal(err)
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b *ScopeChange) int { return cmp.Compare(a.Version, b.Version) })
	scope := &Scope{}
	for _, change := range changes {
		scope.Apply(change)
	}
	return scope
}

func TestAScopeFollowsItsModel(t *testing.T) {
	for seed := range uint64(30) {
		dice, scope, want, stored, listened := rand.New(rand.NewPCG(seed, 0)), &Scope{}, model{}, rows{}, map[string]bool{}
		for end := uint64(1); end <= 3*ScopeSlots; end++ {
			edit, before := randomEdit(dice, end), want
			added, removed := stored.edit(t, scope, edit)
			if want = before.edited(edit); dice.IntN(20) == 0 {
				scope = stored.load(t)
			}
			for _, key := range added {
				listened[key] = true
			}
			for _, key := range removed {
				delete(listened, key)
			}
			keys := slices.Sorted(maps.Keys(want))
			if !slices.Equal(slices.Sorted(slices.Values(scope.Keys())), keys) || !slices.Equal(slices.Sorted(maps.Keys(listened)), keys) ||
				scope.Version() != end || scope.bytes != storedBytes(slices.Concat(slices.Collect(maps.Values(maps.Collect(scope.windows.all())))...)) {
				t.Fatalf("seed %d, edit %d: the scope is %v of %d bytes, and told of %v; want %v", seed, end, scope.windows, scope.bytes, listened, keys)
			}
			last := Versions{Since: end - 1, Until: end}
			opened, after := scope.Opened(last)
			for range 40 {
				e := entryOf(boxes[dice.IntN(len(boxes))], 1+dice.IntN(days), max(1, end+1-dice.Uint64N(min(end, 12))))
				_, shown := scope.shown(e)
				missed := want.covers(e) && !before.covers(e)
				if shown > 0 != want.covers(e) || scope.Missed(e, last) != missed || missed && (e.Seq <= after || !slices.Contains(opened, e.Keys[0])) {
					t.Fatalf("seed %d, edit %d %+v: %v on day %d at %d is shown %d and missed %t; want %t and %t\n%v",
						seed, end, edit, e.Keys, e.Time.Day(), e.Seq, shown, scope.Missed(e, last), want.covers(e), missed, scope.windows)
				}
			}
		}
	}
}

func TestANarrowerWindowWithdrawsAllOfTheOneThatItReplaces(t *testing.T) {
	scope := &Scope{}
	for _, window := range [][2]int{{1, 3}, {1, 9}, {5, 9}} {
		rows{}.edit(t, scope, adding(1, func(int) wire.Identifier {
			return wire.Identifier{ID: "box", From: day(window[0]), Until: day(window[1])}
		}))
	}
	if got := scope.Identifiers("box"); !slices.Equal(got, []wire.Identifier{{ID: "box", From: day(5), Until: day(9)}}) {
		t.Errorf("the windows are %v", got)
	}
}

func adding(n int, identifier func(i int) wire.Identifier) (edit Edit) {
	for i := range n {
		edit.Add = append(edit.Add, identifier(i))
	}
	return edit
}

func wantRefusal(t *testing.T, scope *Scope, edit Edit, kind problem.Kind) {
	t.Helper()
	if _, err := scope.Plan("sub", edit); err == nil || problem.KindOf(err) != kind {
		t.Errorf("got %v, want a problem %d", err, kind)
	}
}

func TestAFullScopeFitsOneRowAndTakesNoMore(t *testing.T) {
	scope, stored := &Scope{}, rows{}
	longest := func(i int) wire.Identifier {
		return wire.Identifier{ID: fmt.Sprintf("%0*d", maxIdentifier, i), From: day(1), Until: day(2)}
	}
	stored.edit(t, scope, adding(MaxScope, longest))
	if len(stored[0]) > maxScopeBytes {
		t.Errorf("the row has %d bytes", len(stored[0]))
	}
	wantRefusal(t, scope, adding(1, func(int) wire.Identifier { return wire.Identifier{ID: longest(0).ID, From: day(3)} }), problem.TooLarge)

	another := adding(2, func(i int) wire.Identifier { return wire.Identifier{ID: fmt.Sprint(i)} })
	another.Remove = []string{longest(0).ID}
	wantRefusal(t, scope, another, problem.TooLarge)
	another.Remove = append(another.Remove, longest(1).ID)
	if stored.edit(t, scope, another); scope.Len() != MaxScope {
		t.Errorf("an exchange leaves %d identifiers", scope.Len())
	}
}

func TestAnIdentifierHasOnlySoManyWindows(t *testing.T) {
	window := func(i int) wire.Identifier { return wire.Identifier{ID: "box", From: day(i + 1), Until: day(i + 2)} }
	scope := &Scope{}
	wantRefusal(t, scope, adding(maxWindows+1, window), problem.Invalid)
	rows{}.edit(t, scope, adding(maxWindows, window))
	wantRefusal(t, scope, adding(1, func(int) wire.Identifier { return window(maxWindows) }), problem.Invalid)
}

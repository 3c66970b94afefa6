package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// verdict is what the checker finds.
type verdict struct {
	deliveries, repeats, firings, revocations int

	lost     int
	breaches []string // the losses among them
}

func (v *verdict) breach(s *subscriber, format string, args ...any) {
	v.breaches = append(v.breaches, s.String()+" "+fmt.Sprintf(format, args...))
}

// check is the one checker.
func (l *ledger) check() (v verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	firings := map[string]string{}
	for _, s := range l.subscribers {
		if s.gaps > 0 {
			v.breach(s, "was told of %d gaps", s.gaps)
		}
		if !s.revoked.IsZero() {
			v.revocations++
		}
		if s.channel == jobs {
			v.checkFirings(s, firings)
		} else {
			v.checkLosses(s, l.events, v.checkArrivals(s, l.events))
		}
	}
	v.firings, v.breaches = len(firings), append(v.breaches, l.surprises...)
	return v
}

// count reports whether an arrival is the first of its kind. A reader's cursor leaves no room for repeats.
func (v *verdict) count(s *subscriber, seen map[string]string, key string, a arrival) (first bool) {
	id, repeat := seen[key]
	switch {
	case !repeat:
		seen[key], v.deliveries = a.id, v.deliveries+1
	case id != a.id:
		v.breach(s, "got %s with two ids", key)
	case s.way == byPull:
		v.breach(s, "read %s twice", key)
	default:
		v.repeats++
	}
	return !repeat
}

// checkArrivals returns the ids of the events that came.
func (v *verdict) checkArrivals(s *subscriber, events map[string]*event) (seen map[string]string) {
	seen, latest := map[string]string{}, map[string]int{}
	for _, a := range s.arrivals {
		e := events[a.event]
		if e == nil || e.owner != s.owner {
			v.breach(s, "got %q, which its owner never sent", a.event)
			continue
		}
		if !v.count(s, seen, e.id, a) {
			continue
		}
		switch answered := !e.answered.IsZero(); {
		case !s.revoked.IsZero() && e.sent.After(s.revoked):
			v.breach(s, "got %s, sent %s after its revocation at %s", e.id, e.sent.Sub(s.revoked), s.revoked.Format(clock))
		case answered && e.answered.Before(s.asked):
			v.breach(s, "got %s, answered %s before its approval at %s", e.id, s.asked.Sub(e.answered), s.asked.Format(clock))
		case e.number < latest[e.subject]:
			v.breach(s, "got %s after number %d, at %s", e.id, latest[e.subject], a.at.Format(clock))
		case answered && s.channel == cargo && a.id != e.receipt:
			v.breach(s, "got %s with another id than its publisher", e.id)
		}
		latest[e.subject] = max(latest[e.subject], e.number)
	}
	return seen
}

// checkLosses lets one that is revoked miss only what follows all that it got of a subject.
func (v *verdict) checkLosses(s *subscriber, events map[string]*event, seen map[string]string) {
	reached := map[string]int{}
	for id := range seen {
		e := events[id]
		reached[e.subject] = max(reached[e.subject], e.number)
	}
	var lost []*event
	for _, e := range events {
		owed := e.owner == s.owner && !e.answered.IsZero() && !s.approved.IsZero() && e.sent.After(s.approved)
		if _, came := seen[e.id]; owed && !came && (!s.passing || e.number < reached[e.subject]) {
			lost = append(lost, e)
		}
	}
	if v.lost += len(lost); len(lost) > 0 {
		first := slices.MinFunc(lost, func(a, b *event) int { return a.answered.Compare(b.answered) })
		v.breach(s, "lacks %d events, first %s, answered at %s", len(lost), first.id, first.answered.Format(clock))
	}
}

// checkFirings is for a job that fires each second, and skips none.
func (v *verdict) checkFirings(s *subscriber, firings map[string]string) {
	seen, latest := map[string]string{}, time.Time{}
	for _, a := range s.arrivals {
		key := s.owner + "'s firing of " + a.due.Format(time.DateTime)
		if !v.count(s, seen, key, a) {
			continue
		}
		if id, known := firings[key]; known && id != a.id {
			v.breach(s, "got %s with two ids", key)
		}
		if !latest.IsZero() && a.due.Sub(latest) != time.Second {
			v.breach(s, "got %s after that of %s", key, latest.Format(time.DateTime))
		}
		firings[key], latest = a.id, a.due
	}
}

func TestTheCheckerFindsEachBreach(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2027, 1, 2, 0, 0, second, 0, time.UTC) }
	events := map[string]*event{}
	for n := 1; n <= 3; n++ {
		id := fmt.Sprint(n)
		events[id] = &event{id: id, owner: "anna", subject: "box", number: n, sent: at(10 * n), answered: at(10*n + 1), receipt: id}
	}
	got := func(ids ...string) (arrivals []arrival) {
		for _, id := range ids {
			arrivals = append(arrivals, arrival{id: id, event: id[:1], due: at(int(id[0] - '0'))})
		}
		return arrivals
	}
	cases := map[string]subscriber{
		"":                     {arrivals: got("1", "2", "1", "3")},
		"lacks 1 events":       {arrivals: got("1", "2")},
		"first 2":              {arrivals: got("1", "3"), passing: true},
		"after number 3":       {arrivals: got("1", "3", "2")},
		"after its revocation": {arrivals: got("1", "2"), passing: true, revoked: at(15)},
		"before its approval":  {arrivals: got("1", "2", "3"), asked: at(15)},
		"never sent":           {arrivals: got("1", "2", "3", "4")},
		"another id":           {arrivals: got("1", "2", "3b")},
		"read 3 twice":         {arrivals: got("1", "2", "3", "3"), way: byPull},
		"1 gaps":               {arrivals: got("1", "2", "3"), gaps: 1},
		"two ids":              {arrivals: got("1", "2", "2b"), channel: jobs},
		"after that of":        {arrivals: got("1", "3"), channel: jobs},
	}
	for _, want := range slices.Sorted(maps.Keys(cases)) {
		s := cases[want]
		s.owner, s.channel, s.approved = "anna", cmp.Or(s.channel, cargo), at(1)
		v := (&ledger{events: events, subscribers: []*subscriber{&s}}).check()
		if len(v.breaches) != min(len(want), 1) || !strings.Contains(strings.Join(v.breaches, ""), want) || want == "" && v.repeats != 1 {
			t.Errorf("for %q it found %+v", want, v)
		}
	}
}

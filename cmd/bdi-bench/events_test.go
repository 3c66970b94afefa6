package main

import (
	"testing"

	"github.com/bdi-router/bdi-router/epcis"
)

func TestEventsAreDistinctAndRealistic(t *testing.T) {
	e, seen := newEvents(1), map[string]bool{}
	for n := range 20_000 {
		id, number := e.id(n), e.container(n)
		if seen[id] || seen[number] {
			t.Fatalf("event %d repeats %s or %s", n, id, number)
		}
		seen[id], seen[number] = true, true
		// A number with a space in it is recognised only if its check digit is right.
		if epcis.Key(number[:4]+" "+number[4:]) != number {
			t.Fatalf("%s is not a container number", number)
		}
	}
	if seen[newEvents(2).id(0)] || !seen[newEvents(1).id(0)] {
		t.Error("the ids do not follow from the seed")
	}
	if size := len(e.write(singleEvent, 1, 1, ownContainer)); size < 450 || size > 550 {
		t.Errorf("an event has %d bytes, want about 500", size)
	}
}

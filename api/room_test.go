package api

import (
	"testing"

	"github.com/bdi-router/bdi-router/api/problem"
)

func TestAPartysCallsUnderWayAreBounded(t *testing.T) {
	r := newRoom(1<<20, 10)
	var leave func()
	var err error
	for range maxCalls + 10 {
		if leave, err = r.toCall("greedy"); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.toCall("greedy"); problem.KindOf(err) != problem.TooMany {
		t.Errorf("one more got %v", err)
	}
	leave()
	for _, party := range []string{"greedy", "other"} {
		if _, err := r.toCall(party); err != nil {
			t.Errorf("%s: %v", party, err)
		}
	}
}

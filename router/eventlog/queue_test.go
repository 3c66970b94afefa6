package eventlog

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// waiter is an append whose party is the first letter of its name.
func waiter(name string, records, bytes int) *appending {
	return &appending{entries: slices.Repeat([]*subscriptions.Entry{entry(name[:1], name)}, records), bytes: bytes}
}

func (q *queue) mustAdd(t *testing.T, records int, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := q.add(waiter(name, records, 500*records)); err != nil {
			t.Fatal(err)
		}
	}
}

func (q *queue) mustGive(t *testing.T, groups ...string) {
	t.Helper()
	for _, want := range groups {
		var names []string
		for _, a := range q.takeGroup() {
			names = append(names, a.entries[0].Channel)
		}
		if got := strings.Join(names, " "); got != want {
			t.Fatalf("the group is %q, want %q", got, want)
		}
	}
}

func TestALightAppendWaitsForOneDocumentAndPartiesKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q queue
		q.mustAdd(t, 5000, "a1", "a2", "b1", "b2")
		q.mustAdd(t, 1, "a3")
		q.mustGive(t, "a1")
		q.mustAdd(t, 1, "q1", "q2", "r1")
		q.mustGive(t, "q1 r1 q2", "b1", "a2", "a3", "b2", "")
		if q.bytes != 0 || len(q.lines) != 0 {
			t.Errorf("%d bytes of %d parties are left", q.bytes, len(q.lines))
		}
	})
}

func TestAFloodGetsSmallGroupsOnlyBesideAnotherParty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q queue
		q.mustAdd(t, 1, slices.Repeat([]string{"a"}, 4*MaxGroup)...)
		if group := q.takeGroup(); len(group) != MaxGroup {
			t.Errorf("alone, its group has %d", len(group))
		}
		q.mustAdd(t, 1, "q")
		if group := q.takeGroup(); len(group) != min(2*sharedAppends*runtime.GOMAXPROCS(0), MaxGroup) || group[1].entries[0].Publisher != "q" {
			t.Errorf("the group has %d, and the second is of %s", len(group), group[1].entries[0].Publisher)
		}
		time.Sleep(sharedFor)
		if group := q.takeGroup(); len(group) != MaxGroup {
			t.Errorf("alone again, its group has %d", len(group))
		}
	})
}

func TestLightAppendsGetBackTheTimeThatADocumentTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q queue
		q.mustAdd(t, 5000, "a1", "a2", "a3")
		q.mustGive(t, "a1")
		q.mustAdd(t, 1, "q1")
		time.Sleep(briefCommit + 300*time.Millisecond)
		ended := time.Now()
		q.mustGive(t, "q1")
		time.AfterFunc(100*time.Millisecond, func() { q.mustAdd(t, 1, "q2") })
		q.mustGive(t, "q2", "a2")
		// With nobody held up, the next follows at once.
		time.Sleep(time.Second)
		if q.mustGive(t, "a3"); time.Since(ended) != 1300*time.Millisecond {
			t.Errorf("the last was taken after %s", time.Since(ended))
		}
	})
}

func TestTheQueueIsBoundedButHasRoomForAQuietParty(t *testing.T) {
	var q queue
	notice := waiter("a", 1, 500)
	notice.routers = true
	for i, step := range []struct {
		*appending
		want problem.Kind
	}{
		{waiter("a", 1, maxPartyWaiting), 0}, {waiter("a", 1, 500), problem.TooMany}, {notice, 0},
		{waiter("b", 1, 1<<20), 0}, {waiter("c", 1, maxWaiting), 0}, {waiter("b", 1, 500), problem.Unavailable},
		{waiter("q", 1, 500), 0}, {waiter("q", 1, 500), 0},
	} {
		err := q.add(step.appending)
		if refusal, _ := errors.AsType[*problem.Problem](err); (err == nil) != (step.want == 0) || err != nil && (refusal.Kind != step.want || refusal.RetryAfter == 0) {
			t.Errorf("append %d got %v, want status %d with a time to wait", i+1, err, step.want)
		}
	}
}

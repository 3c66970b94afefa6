package acceptance

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// forEachSink runs one promise against a webhook and against a NATS client.
func forEachSink(t *testing.T, test func(t *testing.T, s *pushScene, kind wire.SinkType)) {
	t.Parallel()
	for _, kind := range []wire.SinkType{wire.Webhook, wire.NATS} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newPushScene(t, retryInAnHour), kind)
		})
	}
}

func TestAPushIsTheCloudEventThatCanBeRead(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		p.mustGet(s.publish("box")...)
		push, page := p.Attempts()[0], s.forwarder.Call("GET "+p.path+"/notifications", "").Must(http.StatusOK)
		if !bytes.Contains(page.Body, push.Body) || push.Request.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("pushed %s as %v, but read %s", push.Body, push.Request.Header, page.Body)
		}
	})
}

func TestAFailureHoldsBackOnlyWhatItsOrderingMust(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		const limit = `sink."concurrency":4`
		unordered, bySubject, strict := s.subscribe(kind, limit, `"ordering":"none"`), s.subscribe(kind, limit), s.subscribe(kind, limit, `"ordering":"strict"`)
		var subjects []string
		for i := range 20 {
			if subjects = append(subjects, fmt.Sprint("good", i%5)); i < 8 {
				subjects = append(subjects, fmt.Sprint("bad", i%4))
			}
		}
		all := []*pushTarget{unordered, bySubject, strict}
		for _, p := range all {
			p.failSubjects()
		}
		ids := s.publish(subjects...)
		for p, want := range map[*pushTarget]struct{ lag, retrying int }{unordered: {8, 8}, bySubject: {8, 4}, strict: {27, 1}} {
			p.until(fmt.Sprintf("%+v with ordering %s", want, p.sub.Ordering), func(d *wire.Delivery) bool {
				return d.Lag == want.lag && d.Retrying == want.retrying
			})
			p.mustHaveAttempts(28 - want.lag + want.retrying)
			p.Answer(nil)
		}
		s.Clock.Move(2 * time.Hour)
		unordered.mustGet(ids...)
		bySubject.mustGet(ids...)
		mustKeepOrder(t, bySubject.Accepted(), ids)
		strict.mustGetInOrder(ids...)
	})
}

func TestOrderHoldsAcrossChannelsAndWithoutASubject(t *testing.T) {
	forEachSink(t, func(_ *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		p.Answer(routertest.Always(http.StatusInternalServerError))
		first, bare := s.terminal.Publish("container.in", routertest.Event("arriving", "box")), s.terminal.Publish("container.in", `{"why":{"bizStep":"one"}}`)
		p.failures(2)
		p.Answer(nil)
		held := slices.Concat(s.terminal.Publish("container.out", routertest.Event("departing", "box")), s.terminal.Publish("container.in", `{"why":{"bizStep":"two"}}`))
		free := s.terminal.Publish("container.out", `{"why":{"bizStep":"three"}}`)
		p.until("the one that nothing holds back", func(d *wire.Delivery) bool { return d.Lag == 4 })
		p.mustHaveAttempts(3)
		s.Clock.Move(2 * time.Hour)
		ids := receiptIDs(slices.Concat(free, first, bare, held))
		p.mustGet(ids...)
		mustKeepOrder(s.t, p.Accepted(), ids)
	})
}

func TestStatusShowsLagLastSuccessAndFailures(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p, began := s.subscribe(kind), s.Clock.Now()
		p.failSubjects()
		p.mustGet(s.publish("good")...)
		s.Clock.Move(10 * time.Minute)
		moved := s.Clock.Now().Truncate(time.Second)
		ids := s.publish("bad", "bad")
		p.failures(1)
		s.forwarder.Act(p.sub.ID, "pause")
		s.publish("good")
		s.Restart()

		for _, party := range []*routertest.Party{s.forwarder, s.terminal} {
			var d *wire.Delivery
			routertest.Eventually(t, "the whole lag", func() bool {
				d = party.Subscription(p.sub.ID).Delivery
				return d.Lag == 3 && !d.LagIsPartial
			})
			if d.Retrying != 1 || d.LastSuccess.Before(began) || d.LastSuccess.After(moved) || d.OldestWaiting.Before(moved) {
				t.Errorf("%s sees %+v", party.ID, d)
			}
			cause := map[wire.SinkType]string{wire.Webhook: "the sink answered 500", wire.NATS: "the reply had an error header"}[kind]
			if f := d.Failures; len(f) != 1 || f[0].Notification != ids[0] || f[0].Attempt != 1 || f[0].At.Before(moved) || !strings.HasPrefix(f[0].Cause, cause) {
				t.Errorf("%s sees the failures %+v", party.ID, f)
			}
		}
	})
}

func TestDeadLettersAreListedAndRedriven(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		p.failSubjects()
		ids := s.publish("bad1", "bad2", "bad3")
		p.failures(3)
		s.Clock.Move(71 * time.Hour)
		if d := p.failures(6); d.DeadLetters != 0 {
			t.Fatalf("before three days: %+v", d)
		}
		s.Clock.Move(time.Hour)
		p.until("the dead letters", func(d *wire.Delivery) bool { return d.DeadLetters == 3 && d.Lag == 0 })
		s.forwarder.Inbox("delivery.deadLetters", p.sub.ID)
		s.Restart()
		p.listen()

		list := func(query string) wire.List[wire.DeadLetter] {
			return routertest.As[wire.List[wire.DeadLetter]](s.forwarder.Call("GET "+p.path+"/dead-letters?"+query, "").Must(http.StatusOK))
		}
		first := list("limit=2")
		letters := slices.Concat(first.Items, list("after="+first.Next).Items)
		for _, id := range ids {
			if i := slices.IndexFunc(letters, func(d wire.DeadLetter) bool { return d.ID == id }); len(letters) != 3 || i < 0 || letters[i].Attempts != 3 || letters[i].Cause == "" {
				t.Fatalf("the dead letters are %+v", letters)
			}
		}

		p.Answer(nil)
		s.forwarder.Call("POST "+p.path+"/redrive", `{"ids":["`+ids[0]+`","unknown"]}`).Must(http.StatusBadRequest, "unknown")
		s.forwarder.Call("POST "+p.path+"/redrive", `{"ids":["`+ids[1]+`"]}`).Must(http.StatusOK, `"redriven":1`)
		p.mustGet(ids[1])
		s.forwarder.Call("POST "+p.path+"/redrive", `{}`).Must(http.StatusOK, `"redriven":2`)
		if p.mustGet(ids...); len(list("").Items) > 0 {
			t.Error("dead letters are left")
		}
	})
}

func TestReplayPushesAgainFromATimeOrCursor(t *testing.T) {
	forEachSink(t, func(_ *testing.T, s *pushScene, kind wire.SinkType) {
		s.publish("box") // before the approval, so never shown
		p := s.subscribe(kind)
		ids := s.publish("box", "box")
		s.Clock.Move(time.Hour)
		ids = append(ids, s.publish("box")...)
		want := ids
		p.mustGetInOrder(want...)
		for from, again := range map[string][]string{
			"earliest": ids, p.Accepted()[0].Cursor: ids[1:], s.Clock.Now().Add(-30 * time.Minute).Format(time.RFC3339): ids[2:], "now": nil,
		} {
			s.forwarder.Call("POST "+p.path+"/replay", `{"from":"`+from+`"}`).Must(http.StatusAccepted)
			want = slices.Concat(want, again)
			p.mustGetInOrder(want...)
		}
		s.forwarder.Call("POST "+p.path+"/replay", `{"from":"yesterday"}`).Must(http.StatusBadRequest, "from")
	})
}

func TestEachReplayDeliversAndARepeatedPublishDoesNot(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p, event := s.subscribe(kind), routertest.Event("unloading", "box")
		id := s.terminal.Publish("container", event)[0].ID
		p.mustGet(id)
		for range 2 {
			s.forwarder.Call("POST "+p.path+"/replay", `{"from":"earliest"}`).Must(http.StatusAccepted)
		}
		if repeat := s.terminal.Publish("container", event)[0]; repeat != (wire.Receipt{ID: id, Duplicate: true}) {
			t.Errorf("the repeat gave %+v", repeat)
		}
		p.mustGet(id, id, id)
	})
}

func TestAPauseLosesNothingAndARestartRepeatsNothing(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		ids := s.publish("box")
		p.mustGet(ids...)
		for _, party := range []*routertest.Party{s.forwarder, s.terminal} {
			if paused := party.Act(p.sub.ID, "pause"); paused.Status != wire.Paused {
				t.Fatalf("the status is %s", paused.Status)
			}
			pushed := len(ids)
			ids = append(ids, s.publish(subjectsFor("box", 30, 3)...)...)
			s.Restart()
			p.listen()
			p.mustHaveAttempts(pushed)
			party.Act(p.sub.ID, "resume")
			p.mustGet(ids...)
		}
		mustKeepOrder(t, p.Accepted(), ids)
	})
}

func TestACleanStopInMidDeliveryRepeatsNothing(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		p.Answer(func(*routertest.Push, http.ResponseWriter) int {
			time.Sleep(2 * time.Millisecond) // so that attempts are under way at each stop
			return http.StatusOK
		})
		ids := s.publish(subjectsFor("box", 900, 10)...)
		for _, n := range []int{50, 300, 600} {
			p.awaitAttempts(n)
			s.Restart()
			p.listen()
		}
		p.mustGet(ids...)
		mustKeepOrder(t, p.Accepted(), ids)
	})
}

func TestASlowSinkFallsBehindAndRejoins(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind, `sink."concurrency":8`)
		release := p.stall()
		ids := s.publish(subjectsFor("box", 1500, 40)...)
		p.until("the whole backlog", func(d *wire.Delivery) bool { return d.Lag == 1500 })
		release()
		for len(ids) < 1600 || len(p.Attempts()) < 1500 && len(ids) < 3000 {
			ids = append(ids, s.publish(subjectsFor("box", 2, 2)...)...)
		}
		p.mustGet(ids...)
		ids = append(ids, s.publish("box0")...)
		p.mustGet(ids...)
		mustKeepOrder(t, p.Accepted(), ids)
	})
}

func TestARateLimitSpreadsPushes(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p, began := s.subscribe(kind, `sink."rateLimit":40`), time.Now()
		p.mustGet(s.publish(subjectsFor("box", 11, 11)...)...)
		if took := time.Since(began); took < 250*time.Millisecond {
			t.Errorf("11 pushes at 40 a second took %s", took)
		}
	})
}

func TestConcurrentPublishesAreAllPushedWhenTheClockStepsBack(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		free, limited := s.subscribe(kind), s.subscribe(kind, `sink."rateLimit":100`)
		s.Clock.Move(time.Minute) // so that no token is from the future
		ids := make([]string, 500)
		var publishers sync.WaitGroup
		for publisher := range 50 {
			publishers.Go(func() {
				for i := range 10 {
					if publisher == 25 && i == 5 {
						s.Clock.Move(-time.Second)
					}
					answer, err := s.terminal.Try("POST /v1/channels/terminal/container/events", routertest.Event("unloading", fmt.Sprint("box", publisher)))
					if err != nil || answer.Status != http.StatusAccepted {
						t.Errorf("a publish gave %d, %v", answer.Status, err)
						return
					}
					ids[publisher*10+i] = routertest.As[wire.Published](answer).Notifications[0].ID
				}
			})
		}
		publishers.Wait()
		free.mustGet(ids...)
		routertest.Eventually(t, "the limited sink", func() bool {
			s.Clock.Move(20 * time.Millisecond)
			return len(limited.Attempts()) >= len(ids)
		})
		limited.mustGet(ids...)
		mustKeepOrder(t, limited.Accepted(), ids)
	})
}

func TestNoRetryFollowsTheEndOfAGrant(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		witness, revoked, cancelled, expired := s.subscribe(kind), s.subscribe(kind), s.subscribe(kind), s.subscribe(kind)
		s.terminal.Act(expired.sub.ID, "terms", `"expiresAt":"`+s.Clock.Now().Add(30*time.Minute).Format(time.RFC3339)+`"`)
		all := []*pushTarget{witness, revoked, cancelled, expired}
		for _, p := range all {
			p.failSubjects()
		}
		ids := s.publish("bad1", "bad2", "bad1")
		for _, p := range all {
			p.failures(2)
			p.Answer(nil)
		}
		s.terminal.Act(revoked.sub.ID, "revoke")
		s.forwarder.Call("DELETE "+cancelled.path, "").Must(http.StatusNoContent)
		s.Clock.Move(2 * time.Hour)
		ids = append(ids, s.publish("good")...)
		witness.mustGet(ids...)
		s.forwarder.Inbox("subscription.expired", expired.sub.ID)
		if status := s.forwarder.Subscription(expired.sub.ID).Status; status != wire.Expired {
			t.Errorf("the status is %s", status)
		}
		s.Shutdown() // lets any attempt that had started finish
		for _, p := range all[1:] {
			p.mustHaveAttempts(2)
		}
	})
}

func TestARetryShowsOnlyWhatTheGrantStillDoes(t *testing.T) {
	forEachSink(t, func(t *testing.T, s *pushScene, kind wire.SinkType) {
		p := s.subscribe(kind)
		p.failSubjects()
		ids := s.publish("bad1", "bad2")
		p.failures(2)
		p.Answer(nil)
		s.terminal.Act(p.sub.ID, "terms", `"disclosure":"link"`, `"filters":[{"exact":{"subject":"bad2"}}]`)
		s.Clock.Move(2 * time.Hour)
		if p.mustGet(ids[1]); bytes.Contains(p.Attempts()[2].Body, []byte(`"bad2"`)) {
			t.Errorf("the retry was %s", p.Attempts()[2].Body)
		}
	})
}

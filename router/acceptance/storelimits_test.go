package acceptance

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestNoStreamOptsOutOfSyncing(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	var names []string
	for stream := range r.Broker.JetStream.ListStreams(t.Context()).Info() {
		if names = append(names, stream.Config.Name); stream.Config.Storage != jetstream.FileStorage || stream.Config.PersistMode != jetstream.DefaultPersistMode {
			t.Errorf("stream %s opts out: %+v", stream.Config.Name, stream.Config)
		}
	}
	if all := strings.Join(names, " "); !strings.Contains(all, "LOG_1") || !strings.Contains(all, "KV_state") {
		t.Errorf("the streams are %s", all)
	}
}

// expireAll has retention, which runs on the machine's clock, empty the log.
func (s *pushScene) expireAll() {
	s.t.Helper()
	kept := s.Config.Retention
	s.Restart(func(c *router.Config) { c.Retention = time.Second })
	routertest.Eventually(s.t, "the log to empty", func() bool {
		return len(routertest.As[routertest.Page](s.terminal.Call("GET /v1/channels/terminal/container/notifications?limit=1", "").Must(http.StatusOK)).Items) == 0
	})
	// One later notice would keep all that is indexed with it in the budget.
	routertest.Eventually(s.t, "the notices to expire", func() bool {
		stream, err := s.Broker.Stream(s.t.Context(), "LOG_1")
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	s.Restart(func(c *router.Config) { c.Retention = kept })
}

// publishUntilFull returns the ids that were stored before a refusal with this cause.
func publishUntilFull(t *testing.T, party *routertest.Party, cause string) (ids []string) {
	t.Helper()
	for range 100 {
		answer := party.Call("POST /v1/channels/"+party.ID+"/container/events", documentAbout(subjectsFor("box", 20, 20)...))
		if answer.Status != http.StatusAccepted {
			if answer.Must(http.StatusInsufficientStorage, cause, "nothing was stored").Header.Get("Retry-After") == "" {
				t.Error("the refusal has no Retry-After")
			}
			return ids
		}
		ids = append(ids, receiptIDs(routertest.As[wire.Published](answer).Notifications)...)
	}
	t.Fatal("the store never filled")
	return nil
}

func TestAFullStoreRefusesUntilRoomReturns(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, func(c *router.Config) { c.DiskBudget, c.PartyBytes = 150_000, 100_000 })
	p, carrier := s.subscribe(wire.Webhook), s.Party("carrier")
	carrier.Channel("container")
	ids := publishUntilFull(t, s.terminal, "your party's quota")
	if others := publishUntilFull(t, carrier, "the store is full"); len(others) == 0 || len(others) >= len(ids) {
		t.Errorf("the two parties stored %d and %d", len(ids), len(others))
	}
	p.mustGet(ids...)
	s.terminal.Act(p.sub.ID, "revoke")
	s.forwarder.Inbox("subscription.revoked", p.sub.ID)

	s.expireAll()
	if again := publishUntilFull(t, s.terminal, "your party's quota"); len(again) < len(ids)/2 {
		t.Errorf("there is room for %d again, of %d", len(again), len(ids))
	}
}

func TestARevocationHoldsWhenEvenItsNoticeHasNoRoom(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	s.publish(subjectsFor("box", 3000, 1)...)
	p := s.subscribe(wire.Webhook)
	s.Restart(func(c *router.Config) { c.DiskBudget, c.AuditBudget = 1, 1 })
	s.terminal.Act(p.sub.ID, "revoke")
	s.forwarder.Call("GET "+p.path+"/notifications", "").Must(http.StatusForbidden, "revoked")
	routertest.Eventually(t, "the notice to be refused", func() bool { return strings.Contains(s.Log(), "the store is full") })
	s.Restart(func(c *router.Config) { c.DiskBudget = 1 << 30 })
	s.forwarder.Inbox("subscription.revoked", p.sub.ID)
}

func TestASubscriberThatRetentionOvertookIsToldOfTheGap(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, retryInAnHour)
	paused, failing, current := s.subscribe(wire.Webhook), s.subscribe(wire.Webhook), s.subscribe(wire.Webhook)
	s.forwarder.Act(paused.sub.ID, "pause")
	failing.failSubjects()
	lost := s.publish("bad", "bad")
	failing.failures(1)
	current.mustGet(lost...)
	s.expireAll()

	failing.Answer(nil)
	kept := s.publish("bad")
	s.forwarder.Act(paused.sub.ID, "resume")
	s.Clock.Move(2 * time.Hour)
	for _, p := range []*pushTarget{paused, failing} {
		p.mustGet(kept...)
		s.forwarder.Inbox("delivery.gap", p.sub.ID)
		p.until("the gap to show", func(d *wire.Delivery) bool { return !d.LastGap.IsZero() })
	}
	if current.mustGet(append(lost, kept...)...); !s.forwarder.Subscription(current.sub.ID).Delivery.LastGap.IsZero() {
		t.Error("a subscriber that missed nothing was told of a gap")
	}

	// Asking again for what is gone is a gap too.
	s.forwarder.Call("POST "+current.path+"/replay", `{"from":"`+current.Accepted()[0].Cursor+`"}`).Must(http.StatusAccepted)
	s.forwarder.Inbox("delivery.gap", current.sub.ID)
}

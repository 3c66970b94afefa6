package acceptance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/backup"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// takeBackup returns the path of a new archive.
func takeBackup(t *testing.T, r *routertest.Router) string {
	t.Helper()
	operator, path := r.Operator("operator"), filepath.Join(t.TempDir(), "archive")
	if err := os.WriteFile(path, operator.Download(operator.Carry("/v1/operations/backup", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// restoreBackup has the router go on from an archive, in an empty folder and at the same address.
func restoreBackup(t *testing.T, r *routertest.Router, path string) {
	t.Helper()
	dir := restoredFolder(t, path)
	r.Restart(func(c *router.Config) { c.Data = dir })
	t.Cleanup(r.Shutdown) // before the folder goes
}

func restoredFolder(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	dir := filepath.Join(filepath.Dir(path), fmt.Sprint("data", time.Now().UnixNano()))
	archive, err := backup.Open(t.Context(), file, io.Discard)
	if err == nil {
		_, err = archive.Restore(t.Context(), backup.Target{Dir: dir}, io.Discard)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// ledger is what a router under load has answered.
type ledger struct {
	mu                           sync.Mutex
	notifications, paths, grants []string
}

func (l *ledger) add(list *[]string, entry string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, entry)
}

func (l *ledger) copy() *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &ledger{notifications: slices.Clone(l.notifications), paths: slices.Clone(l.paths), grants: slices.Clone(l.grants)}
}

// load publishes, and creates channels, grants and jobs, until stop is called.
func (l *ledger) load(t *testing.T, terminal, forwarder *routertest.Party) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	repeat := func(step func(n int)) {
		working.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				step(n)
			}
		})
	}
	for range 3 {
		repeat(func(n int) {
			l.add(&l.notifications, terminal.Publish("cargo", routertest.Event("loading", fmt.Sprint("box", n)))[0].ID)
		})
	}
	repeat(func(n int) {
		name := fmt.Sprint("order", n)
		l.add(&l.paths, terminal.Channel(name))
		l.add(&l.grants, forwarder.Granted(terminal, name, routertest.Pull).ID)
		terminal.Call("POST /v1/jobs", fmt.Sprintf(`{"Id":%q,"Name":%[1]q,"DueDateUTC":"2090-01-01T00:00:00"}`, name)).Must(http.StatusCreated)
		l.add(&l.paths, "/v1/jobs/"+name)
	})
	stop = func() { cancel(); working.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestABackupUnderLoadRestoresAllThatWasAnswered(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t, func(c *router.Config) { c.Partitions = 2 }), routertest.NewSink(t)
	terminal, forwarder, operator := r.Party("terminal"), r.Party("forwarder"), r.Operator("operator")
	cargo := terminal.Channel("cargo")
	pushed, pulled := forwarder.Granted(terminal, "cargo", sink.JSON()), forwarder.Granted(terminal, "cargo", routertest.Pull)
	var answered ledger
	stop := answered.load(t, terminal, forwarder)
	grown := func(notifications, grants int) {
		routertest.Eventually(t, "the load", func() bool {
			l := answered.copy()
			return len(l.notifications) > notifications && len(l.grants) > grants
		})
	}
	grown(100, 5)
	sink.Await(50)
	sink.Answer(routertest.Always(http.StatusServiceUnavailable)) // so that the backup has a backlog
	grown(len(answered.copy().notifications)+100, 10)
	before := answered.copy()
	archive := takeBackup(t, r)
	grown(len(answered.copy().notifications)+100, 10)
	stop()
	_, lateCursor := lastCursor(forwarder, pulled.ID)

	restoreBackup(t, r, archive)
	sink.Answer(nil)
	attempts := len(sink.Attempts())
	restored, _, gap := readAll(terminal, cargo, "")
	for _, id := range before.notifications {
		if !slices.Contains(restored, id) || gap {
			t.Fatalf("notification %s is missing; gap: %v", id, gap)
		}
	}
	for _, path := range before.paths {
		terminal.Call("GET "+path, "").Must(http.StatusOK)
	}
	for _, id := range append(before.grants, pushed.ID) {
		if sub := forwarder.Subscription(id); sub.Status != wire.Suspended {
			t.Fatalf("the restored grant is %+v", sub)
		}
	}
	fresh := terminal.Publish("cargo", routertest.Event("loading", "fresh"))[0].ID
	r.Clock.Move(time.Hour)
	if forwarder.Inbox("subscription.suspended", pushed.ID); len(sink.Attempts()) != attempts || len(forwarder.Read(pulled.ID, "").Items) > 0 {
		t.Fatal("something was shown before the grants were confirmed")
	}

	operator.Call("POST /v1/restore/confirm", `{"everyone":true}`).Must(http.StatusOK, `"owners":1`)
	routertest.Eventually(t, "every restored notification at the sink", func() bool {
		delivered := map[string]bool{}
		for _, n := range sink.Accepted() {
			delivered[n.ID] = true
		}
		return delivered[fresh] && !slices.ContainsFunc(restored, func(id string) bool { return !delivered[id] })
	})
	if ids, _, gap := readAll(forwarder, "/v1/subscriptions/"+pulled.ID, lateCursor); !slices.Equal(ids, []string{fresh}) || gap {
		t.Errorf("a cursor from before the restore gives %v, with a gap: %v", ids, gap)
	}
	operator.Call("GET /v1/operations?name=restore", "").Must(http.StatusOK, `"status":"succeeded"`)
	operator.Call("GET /v1/operations?name=backup", "").Must(http.StatusOK, `"status":"failed"`, "restored from a backup")
}

// lastCursor returns the cursor of a subscription's last notification, and the next of its last page.
func lastCursor(consumer *routertest.Party, id string) (own, next string) {
	for {
		page := consumer.Read(id, "limit=1000&after="+next)
		if next = page.Next; len(page.Items) == 0 {
			return own, next
		}
		own = page.Items[len(page.Items)-1].Cursor
	}
}

func TestARestoreRevivesNothingUnconfirmed(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	terminal, forwarder, carrier, bystander := r.Party("terminal"), r.Party("forwarder"), r.Party("carrier"), r.Party("bystander")
	cargo, order := terminal.Channel("cargo"), terminal.Channel("order")
	terminal.Channel("open", `"policy":[{"when":"true","decision":"approve"}]`)
	bystander.Channel("cargo")
	key := &routertest.Party{T: t, URL: r.URL, Token: routertest.As[wire.PublishKey](terminal.Call("POST "+cargo+"/publish-key", "").Must(http.StatusCreated)).Key}
	terminal.Call("POST "+cargo+"/publishers", `{"party":"carrier"}`).Must(http.StatusCreated)
	invited := routertest.As[wire.Subscription](terminal.Call("POST "+cargo+"/invitations", `{"party":"carrier"}`).Must(http.StatusCreated))
	revoked, confirmed, resumed := forwarder.Granted(terminal, "cargo", routertest.Pull), forwarder.Granted(terminal, "cargo", routertest.Pull), forwarder.Granted(terminal, "cargo", routertest.Pull)
	own, closed := terminal.Subscribe(terminal, "cargo", routertest.Pull), forwarder.Granted(terminal, "order", routertest.Pull)
	terminal.Publish("cargo", routertest.Event("loading", "box"))
	link := `{"cursor":"` + forwarder.Read(revoked.ID, "").Items[0].Cursor + `"}`
	terminal.Call("POST "+order+"/close", `{"grace":"1m"}`).Must(http.StatusOK)
	r.Clock.Move(2 * time.Minute)
	forwarder.Inbox("subscription.closed", closed.ID)
	sleeper := terminal.Submit(cargo+"/purge", `{"all":true,`+tomorrow[1:])
	archive := takeBackup(t, r)
	terminal.Act(revoked.ID, "revoke")

	restoreBackup(t, r, archive)
	r.Restart() // only the first start suspends and tells
	reads := func(consumer *routertest.Party, id string) bool { return len(consumer.Read(id, "").Items) > 0 }
	carrier.Act(invited.ID, "accept", `"sink":{"type":"pull"}`)
	if reads(forwarder, revoked.ID) || reads(carrier, invited.ID) || !reads(terminal, own.ID) || forwarder.Subscribe(terminal, "open", routertest.Pull).Status != wire.Pending {
		t.Error("a grant or the policy is in force, or the owner's own subscription is not")
	}
	forwarder.Call("POST /v1/subscriptions/"+revoked.ID+"/source-tokens", link).Must(http.StatusForbidden, "suspended")
	forwarder.Call("POST /v1/subscriptions/"+revoked.ID+"/resume", "").Must(http.StatusForbidden, "restore")
	forwarder.Call("GET "+order+"/log", "").Must(http.StatusForbidden)
	for _, publisher := range []*routertest.Party{carrier, key} {
		publisher.Call("POST "+cargo+"/events", routertest.Event("loading", "box")).Must(http.StatusForbidden, "yet to confirm")
	}
	terminal.Ends(sleeper.ID, wire.OperationFailed)
	told := func(p *routertest.Party) int {
		return strings.Count(string(p.Call("GET /v1/channels/"+p.ID+"/_inbox/notifications", "").Body), `"label":"router.restored"`)
	}
	if told(terminal) != 1 || told(bystander) != 0 {
		t.Errorf("the owner was told %d times, and one with nothing to confirm %d", told(terminal), told(bystander))
	}

	terminal.Act(revoked.ID, "revoke")
	terminal.Act(confirmed.ID, "confirm")
	terminal.Act(resumed.ID, "resume")
	if !reads(forwarder, confirmed.ID) || !reads(forwarder, resumed.ID) || reads(carrier, invited.ID) {
		t.Error("confirming one grant does not put just that in force")
	}
	bystander.Call("POST /v1/restore/confirm", "").Must(http.StatusOK, `{"owners":0,"subscriptions":0}`)
	terminal.Call("POST /v1/restore/confirm", "").Must(http.StatusOK, `{"owners":1,"subscriptions":2}`)
	r.Restart()
	if !reads(carrier, invited.ID) || carrier.Subscribe(terminal, "open", routertest.Pull).Status != wire.Active {
		t.Error("the invitation or the policy is still off")
	}
	key.Call("POST "+cargo+"/events", routertest.Event("loading", "box")).Must(http.StatusAccepted)
	forwarder.Call("GET "+order+"/log", "").Must(http.StatusOK)
	forwarder.Call("GET /v1/subscriptions/"+revoked.ID+"/notifications", "").Must(http.StatusForbidden)
}

func TestCursorsFromBeforeARestoreSkipNothingAndNameNothingElse(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	terminal, forwarder := r.Party("terminal"), r.Party("forwarder")
	terminal.Channel("cargo")
	sub := forwarder.Granted(terminal, "cargo", routertest.Pull, `"identifiers":["box"]`)
	forwarder.Inbox("subscription.approved", sub.ID)
	path := "/v1/subscriptions/" + sub.ID
	publish := func(box string) string { return terminal.Publish("cargo", routertest.Event("loading", box))[0].ID }
	widen := func(box string) {
		terminal.Act(sub.ID, "identifiers", `"add":[{"id":"`+box+`","from":"2020-01-01T00:00:00Z"}]`)
	}
	link := func(cursor string, status int) {
		forwarder.Call("POST "+path+"/source-tokens", `{"cursor":"`+cursor+`"}`).Must(status)
	}
	missed, last := publish("crate"), publish("box")
	standing, _ := lastCursor(forwarder, sub.ID)
	archive := takeBackup(t, r)
	widen("pallet") // the reader comes to know a version of the scope that the restore undoes
	publish("box")
	undone, next := lastCursor(forwarder, sub.ID)

	restoreBackup(t, r, archive)
	terminal.Act(sub.ID, "confirm")
	widen("crate")
	fresh := publish("box")
	if ids, _, _ := readAll(forwarder, path, next); !slices.Equal(ids, []string{missed, fresh}) {
		t.Errorf("the reader gets %v, want %s and %s", ids, missed, fresh)
	}
	link(standing, http.StatusCreated)
	link(undone, http.StatusNotFound)

	// The same archive again knows nothing of the cursors in between.
	between, _ := lastCursor(forwarder, sub.ID)
	restoreBackup(t, r, archive)
	terminal.Act(sub.ID, "confirm")
	if ids, _, _ := readAll(forwarder, path, between); !slices.Equal(ids, []string{last}) {
		t.Errorf("the reader gets %v, want all that it may see", ids)
	}
	link(between, http.StatusNotFound)
}

func TestARestoreKeepsPurgesAndTheAgeOfNotifications(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	terminal := r.Party("terminal")
	cargo, purged := terminal.Channel("cargo"), terminal.Channel("purged")
	for _, event := range boxEvents(3) {
		terminal.Publish("cargo", event)
		terminal.Publish("purged", event)
	}
	stored := time.Now()
	terminal.Carry(purged+"/purge", `{"all":true}`)
	restoreBackup(t, r, takeBackup(t, r))
	if ids, _, gap := readAll(terminal, cargo, ""); len(ids) != 3 || gap {
		t.Errorf("%d are restored, with a gap: %v", len(ids), gap)
	}
	stream, err := r.Broker.JetStream.Stream(t.Context(), "LOG_1")
	if err != nil {
		t.Fatal(err)
	}
	if info := stream.CachedInfo(); info.State.FirstTime.After(stored) || info.Config.MaxAge != r.Config.Retention {
		t.Errorf("the log begins at %s, after %s, and is kept for %s", info.State.FirstTime, stored, info.Config.MaxAge)
	}
	made := r.Operator("operator").Carry("/v1/operations/backup", "")
	r.Party("operator").Call("GET "+made.Result, "").Must(http.StatusForbidden, "operator's token")
}

package console_test

import (
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestASubscriptionsPagesTellHowItStands(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	r.Party("terminal").Channel("cargo")
	planner, forwarder := signIn(t, r, "terminal", false), signIn(t, r, "carrier", false)
	const ok, mayPublish, resume, pause = http.StatusOK, "Allowed on this channel", `value="resume"`, `value="pause"`

	id := path.Base(planner.post("/channels/cargo/invite", "invite", "party", "carrier", "publish", "true").must(ok, mayPublish).Request.URL.Path)
	granted, taken := "/subscribers/"+id, "/subscriptions/"+id
	forwarder.get(taken).must(ok, mayPublish)
	forwarder.post(taken, "accept", "sink.type", "pull").must(ok)
	planner.get("/channels/cargo/publish").must(ok, "Who else may publish", "carrier")

	planner.post(granted, "pause").must(ok, resume).lacks(pause)
	forwarder.get(taken+"/settings").must(ok, pause).lacks(resume)
	forwarder.post(taken+"/settings", "pause").must(ok, resume).lacks(pause)
	planner.post(granted, "resume").must(ok, pause).lacks(resume)

	planner.post("/channels/cargo/settings", "close", "grace", "24h").must(ok)
	planner.get(granted).must(ok, "The channel is closed, so this ends by").lacks(mayPublish)
	forwarder.get("/subscriptions").must(ok, r.Clock.Now().Add(24*time.Hour).UTC().Format("2 Jan 2006"))
}

func TestListsShowFailingDeliveriesAndWhatWasMissed(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.FirstRetry, c.RetryFor = 10*time.Millisecond, 20*time.Millisecond })
	sink := routertest.NewSink(t)
	sink.Answer(routertest.Always(http.StatusInternalServerError))
	owner := r.Party("terminal")
	owner.Channel("cargo")
	id := r.Party("carrier").Granted(owner, "cargo", sink.JSON()).ID
	owner.Publish("cargo", routertest.Event("stock_taking", box))
	planner, forwarder := signIn(t, r, "terminal", false), signIn(t, r, "carrier", false)

	forwarder.watch("/subscriptions")("1 undelivered")
	forwarder.get("/").must(http.StatusOK, "1 undelivered")
	planner.get("/subscribers").must(http.StatusOK, "1 undelivered")
	delivery := "/subscriptions/" + id + "/delivery"
	_, link, _ := strings.Cut(forwarder.get(delivery).must(http.StatusOK, "Stock taking", box).html, "?before=")
	cursor, _, _ := strings.Cut(link, `"`)
	forwarder.get("/subscriptions/"+id+"?before="+cursor).must(http.StatusOK, box)

	owner.Act(id, "pause")
	forwarder.get(delivery).must(http.StatusOK, "Dead letters").lacks(box)
}

func TestRequestsAreListedOldestFirst(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	owner.Channel("cargo")
	var ids []string
	for range 8 {
		ids = append(ids, r.Party("carrier").Subscribe(owner, "cargo", routertest.Pull).ID)
		r.Clock.Move(time.Second)
	}
	rest := signIn(t, r, "terminal", false).get("/requests").html
	for i, id := range ids {
		var found bool
		if _, rest, found = strings.Cut(rest, `id="`+id); !found {
			t.Fatalf("request %d is not after the one before", i+1)
		}
	}
}

func TestAFileWithTooManyEventsIsImported(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.MaxEvents = 10 })
	r.Party("terminal").Channel("cargo")
	signIn(t, r, "terminal", false).upload(strings.Repeat(routertest.Event("loading", box)+"\n", 11)).must(http.StatusOK, "being imported")
}

func TestAnOperatorCannotLockItselfOut(t *testing.T) {
	t.Parallel()
	u := signIn(t, routertest.Start(t), "harbour", true)
	u.post("/party?id=harbour", "suspend").must(http.StatusConflict, "another operator")
	u.get("/").must(http.StatusOK)
}

package acceptance

import (
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestStoredSetsOpenWhole(t *testing.T) {
	t.Parallel()
	for _, path := range storedPaths(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := openSet(t, path, func(string) error { return nil })
			s.mustAnswerAsBefore()
			s.Restart(roomInTrail)
			s.mustKnowCredentials()
			s.mustRememberDecisions()
			s.mustGoOnDelivering()
			s.mustGoOnWorking()
			s.assertIdentity().Must(http.StatusBadRequest, "jti has been used")
		})
		t.Run(filepath.Base(path)+" without its index", func(t *testing.T) {
			openSet(t, path, func(dir string) error { return os.RemoveAll(dir + "/index") }).mustAnswerAsBefore()
		})
	}
}

func openSet(t *testing.T, path string, prepare func(dir string) error) *storedRouter {
	dir, account := unpackSet(t, path)
	if err := prepare(dir); err != nil {
		t.Fatal(err)
	}
	r := routertest.Start(t, storedSettings(account.At, routertest.NewLink(t).URL), fullTrail, func(c *router.Config) { c.Data = dir })
	return &storedRouter{r, account, t}
}

func (s *storedRouter) mustAnswerAsBefore() {
	for _, answer := range s.Answers {
		var want map[string]any
		if err := json.Unmarshal(answer.Body, &want); err != nil {
			s.t.Fatal(err)
		}
		party := s.as(answer.Party)
		if next, _ := want["next"].(string); next != "" {
			// It is sealed anew each time. The old one must still stand at the end.
			delete(want, "next")
			path, query, _ := strings.Cut(answer.Path, "?")
			if page := routertest.As[routertest.Page](party.Call("GET "+path+"?after="+next+"&"+query, "").Must(http.StatusOK)); len(page.Items) > 0 || page.Gap {
				s.t.Errorf("after its old end, %s has %s", answer.Path, asJSON(page))
			}
		}
		got := routertest.As[any](party.Call("GET "+answer.Path, "").Must(http.StatusOK))
		for _, fault := range lacking(answer.Path+" ", want, got) {
			s.t.Error(fault)
		}
	}
}

func (s *storedRouter) mustKnowCredentials() {
	s.holding("").Call("POST /oauth/token", secretForm("carrier", s.Values["client secret"]),
		"Content-Type", "application/x-www-form-urlencoded").Must(http.StatusOK, "access_token")
	s.holding(s.Values["publish key"]).Call("POST "+storedCargo+"/events", routertest.Event("packing", boxZ)).Must(http.StatusAccepted)
	whoAmI(s.as("quay")).Must(http.StatusOK, `"terminal"`)
	whoAmI(s.holding(s.Values["revoked token"])).Must(http.StatusUnauthorized, "revoked")
	whoAmI(s.as("robbed")).Must(http.StatusUnauthorized, "revoked")
	whoAmI(s.as("suspended")).Must(http.StatusForbidden, "suspended")
}

func (s *storedRouter) mustRememberDecisions() {
	terminal := s.as("terminal")
	if again := s.as("rival").Subscribe(terminal, "cargo", routertest.Pull); again.Status != "pending" {
		s.t.Errorf("the barred party's request is %s", again.Status)
	}
	if again := terminal.Publish("cargo", storedEvent)[0]; again.ID != s.Values["first"] || !again.Duplicate {
		s.t.Errorf("the first event, again, is %+v", again)
	}
	terminal.Call("POST /v1/channels/terminal/closing/events", storedEvent).Must(http.StatusConflict, "closed")
	s.as("forwarder").Call("GET /v1/channels/terminal/order/log", "").Must(http.StatusOK, "channel.closed", `"signature"`)
	s.await(terminal, "/v1/audit?subscription="+s.Values["untold"], "subscription.requested")
	s.as("depot").Call("POST /v1/restore/confirm", "").Must(http.StatusOK)
	s.await(s.as("forwarder"), subscriptionAt(s.Values["suspended"])+"/notifications", "loading")
}

func (s *storedRouter) mustGoOnDelivering() {
	v, forwarder := s.Values, s.as("forwarder")
	conn := connectNATS(s.t, s.Broker.URL(), forwarder)
	defer conn.Close()
	sinks := map[string]*routertest.Sink{"failing": routertest.NewSink(s.t), "replaying": routertest.NewSink(s.t), "paused": routertest.NewSink(s.t)}
	relayPushes(s.t, conn, "bdi.notify."+v["failing"], sinks["failing"])
	relayPushes(s.t, conn, "bdi.notify."+v["replaying"], sinks["replaying"])
	forwarder.Call("POST "+subscriptionAt(v["failing"])+"/redrive", "").Must(http.StatusOK)
	forwarder.Act(v["replaying"], "resume")
	forwarder.Call("PATCH "+subscriptionAt(v["paused"]), `{"sink":`+sinks["paused"].JSON()+`}`).Must(http.StatusOK)
	s.as("terminal").Act(v["paused"], "approve")
	forwarder.Act(v["paused"], "resume")
	for name, sink := range sinks {
		sink.Await(2)
		forwarder.Settled(v[name])
		if got := notificationIDs(sink.Accepted()); len(got) != 2 || !slices.Contains(got, v["dead"]) || !slices.Contains(got, v["parked"]) {
			s.t.Errorf("the %s subscription got %v", name, got)
		}
	}
	mustBeSigned(s.t, sinks["paused"].Attempts()[0], v["webhook secret"])
}

func (s *storedRouter) mustGoOnWorking() {
	terminal := s.as("terminal")
	terminal.Call("GET "+s.Values["export"], "").Must(http.StatusOK, "bol-7")
	s.Clock.Move(5 * 24 * time.Hour)
	s.await(terminal, "/v1/channels/terminal/copies/notifications", "imported", "packing")
	s.await(terminal, "/v1/jobs/monthly/history", "2021-03-05T05:00:00Z", "published")
}

// unstoredTables are in no set, by their name as the source gives it.
var unstoredTables = map[string]string{
	"state/node":   "only a cluster has it, and a test of router/cluster reads its rows as they were stored",
	"state/duty":   "likewise",
	"restoreTable": "its one row lasts from a restore to the next start, and a set is the folder of a router that has run",
}

func TestStoredSetsHoldEveryTable(t *testing.T) {
	t.Parallel()
	stored := map[string]bool{}
	for _, path := range storedPaths(t) {
		dir, _ := unpackSet(t, path)
		noteTables(t, dir, stored)
	}
	declared := declaredTables(t)
	for name := range declared {
		if !stored[name] && unstoredTables[name] == "" {
			t.Errorf("no stored set has a row of %s; add one to the story, and write a set with -write-set", name)
		}
	}
	for name := range stored {
		if !declared[name] {
			t.Errorf("%s is stored, and was not found in the source", name)
		}
	}
}

// noteTables reads the buckets without a router, which would add rows.
func noteTables(t *testing.T, dir string, stored map[string]bool) {
	store, err := broker.Start(broker.Config{Dir: dir, Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Stop()
	leaseName := regexp.MustCompile(`^[a-z]+\d*_`)
	for _, name := range []string{"state", "progress"} {
		bucket, err := store.JetStream.KeyValue(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		keys, err := bucket.Keys(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range keys {
			table, _, _ := strings.Cut(key, ".")
			stored[name+"/"+leaseName.ReplaceAllString(table, "")] = true
		}
	}
}

// declaredTables gives bucket/table, or the expression where a name is no literal.
func declaredTables(t *testing.T) map[string]bool {
	declaration := regexp.MustCompile(`broker\.New(Table|Progress)\[[^(]+\(\s*[^,]+,\s*([^),]+)`)
	buckets, declared := map[string]string{"Table": "state/", "Progress": "progress/"}, map[string]bool{"progress/lease": true}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, found := range declaration.FindAllStringSubmatch(string(source), -1) {
			name := found[2]
			if literal := strings.Trim(name, `"`); literal != name {
				name = buckets[found[1]] + literal
			}
			declared[name] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return declared
}

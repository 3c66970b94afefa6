package acceptance

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// steadyPublisher publishes about one subject, and repeats what got no answer.
type steadyPublisher struct {
	owner, subject string
	size           int // events in a document
	unanswered     string
	ids            []string
}

// run publishes until a call gets no answer, or once if it is to end.
func (p *steadyPublisher) run(t *testing.T, party *routertest.Party, answered *atomic.Int64, end bool) {
	for {
		if p.unanswered == "" {
			p.unanswered = documentAbout(slices.Repeat([]string{p.subject}, p.size)...)
		}
		answer, err := party.Try("POST /v1/channels/"+p.owner+"/container/events", p.unanswered)
		if err != nil {
			return
		}
		if answer.Status != http.StatusAccepted {
			t.Errorf("a publish gave %d: %s", answer.Status, answer.Body)
			return
		}
		receipts := routertest.As[wire.Published](answer).Notifications
		if slices.ContainsFunc(receipts, func(r wire.Receipt) bool { return r.Duplicate != receipts[0].Duplicate }) {
			t.Errorf("part of a document had been stored: %+v", receipts)
		}
		p.ids, p.unanswered = append(p.ids, receiptIDs(receipts)...), ""
		if answered.Add(1); end {
			return
		}
	}
}

func TestEveryAnsweredPublishIsDeliveredThroughRepeatedKills(t *testing.T) {
	t.Parallel()
	process, r := routertest.StartProcess(t, "--partitions", "2", "--first-retry", "20ms"), rand.New(rand.NewPCG(1, 1))
	type feed struct {
		owner, id string
		sink      *routertest.Sink
	}
	var feeds []feed
	var publishers []*steadyPublisher
	owners := []string{"terminal", "carrier"} // the first two parties get a partition each
	for _, owner := range owners {
		process.Party(owner).Channel("container")
	}
	for _, owner := range owners {
		for i := range 8 {
			publishers = append(publishers, &steadyPublisher{owner: owner, subject: fmt.Sprint("box", i), size: 1 + i%3})
		}
		for _, flaky := range []bool{false, true} {
			sink, requests := routertest.NewSink(t), new(atomic.Int64)
			sink.Answer(func(*routertest.Push, http.ResponseWriter) int {
				if flaky && requests.Add(1)%40 == 0 {
					return http.StatusInternalServerError
				}
				return http.StatusOK
			})
			feeds = append(feeds, feed{owner, process.Party("forwarder").Granted(process.Party(owner), "container", sink.JSON()).ID, sink})
		}
	}

	const kills = 6
	for round := range kills + 1 {
		var answered atomic.Int64
		var running sync.WaitGroup
		for _, p := range publishers {
			party := process.Party(p.owner)
			running.Go(func() { p.run(t, party, &answered, round == kills) })
		}
		if round < kills {
			// Some rounds end before progress is first saved, and others after.
			until := time.Now().Add(time.Duration(r.IntN(500)) * time.Millisecond)
			routertest.Eventually(t, "load", func() bool { return answered.Load() > 50 && time.Now().After(until) || t.Failed() })
			process.Kill()
		}
		if running.Wait(); round < kills {
			process.Start()
		}
	}

	for _, f := range feeds {
		var ids []string
		for _, p := range publishers {
			if p.owner == f.owner {
				ids = append(ids, p.ids...)
			}
		}
		process.Party("forwarder").Settled(f.id)
		mustKeepOrder(t, f.sink.Accepted(), ids)
		if stored := storedOn(process.Party(f.owner), ""); len(stored) != len(ids) {
			t.Errorf("%s has %d events stored for %d answered", f.owner, len(stored), len(ids))
		}
		t.Logf("%s: %d answered, %d delivered", f.owner, len(ids), len(f.sink.Accepted()))
	}
	process.Stop()
	if one, two := logBytes(process, 1), logBytes(process, 2); min(one, two) < max(one, two)/10 {
		t.Errorf("the partitions hold %d and %d bytes", one, two)
	}
}

// storedOn reads all that a query finds on a party's channel "container".
func storedOn(owner *routertest.Party, query string) (all []notification.Notification) {
	owner.T.Helper()
	for after := ""; ; {
		page := routertest.As[routertest.Page](owner.Call("GET /v1/channels/"+owner.ID+"/container/notifications?limit=1000"+query+after, "").Must(http.StatusOK))
		if page.Gap {
			owner.T.Fatal("the log has a gap")
		}
		if all, after = append(all, page.Items...), "&after="+page.Next; len(page.Items) == 0 {
			return all
		}
	}
}

// streamFiles finds files of a partition's stream. JetStream stages a commit
// under batches, and then copies it to msgs.
func streamFiles(p *routertest.Process, partition int, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(p.Data, "jetstream/*/streams", fmt.Sprint("LOG_", partition), pattern)) // the pattern is well formed
	return paths
}

func logBytes(p *routertest.Process, partition int) (size int64) {
	for _, path := range streamFiles(p, partition, "msgs/*.blk") {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// killWhen spins, as the moment may last for a few milliseconds only.
func killWhen(t *testing.T, p *routertest.Process, moment func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !moment(); {
		if time.Now().After(deadline) {
			t.Fatal("the moment to kill never came")
		}
	}
	p.Kill()
}

// tearLog cuts the last write short, as a loss of power can.
func tearLog(t *testing.T, p *routertest.Process) {
	t.Helper()
	blocks := streamFiles(p, 1, "msgs/*.blk")
	info, err := os.Stat(blocks[len(blocks)-1])
	if err == nil {
		err = os.Truncate(blocks[len(blocks)-1], max(0, info.Size()-1000))
	}
	if err != nil {
		t.Fatal(err)
	}
}

// killInCommit kills the router during the publish of a document, and reports
// whether that hit the moment that it aimed for.
func killInCommit(t *testing.T, process *routertest.Process, document, moment string) (hit bool) {
	terminal, before := process.Party("terminal"), logBytes(process, 1)
	staged := func() bool { return len(streamFiles(process, 1, "batches/*/msgs/*.blk")) > 0 }
	reached := func() string {
		noted, _ := os.ReadFile(filepath.Join(process.Data, "reached", "LOG_1")) // absent before the first commit
		return string(noted)
	}
	committed := reached()
	var publishing sync.WaitGroup
	publishing.Go(func() { _, _ = terminal.Try("POST /v1/channels/terminal/container/events", document) })
	killWhen(t, process, func() bool { return moment == "staged" && staged() || logBytes(process, 1) > before+100_000 })
	publishing.Wait()
	killed := logBytes(process, 1)
	switch {
	case moment == "torn" && staged() && reached() == committed: // to tear what was answered would be damage
		tearLog(t, process)
	case moment == "recovering":
		process.Launch()
		killWhen(t, process, func() bool { return logBytes(process, 1) > killed+10_000 || !staged() })
	}
	if process.Start(); moment == "staged" {
		return killed == before
	}
	return strings.Contains(process.Log(), "Restoring partial batch write")
}

func TestADocumentIsWholeOrAbsentAfterAKillInItsCommit(t *testing.T) {
	t.Parallel()
	const size = 2000
	process, sink := routertest.StartProcess(t), routertest.NewSink(t)
	process.Party("terminal").Channel("container")
	sub := process.Party("terminal").Subscribe(process.Party("terminal"), "container", sink.JSON(`"batch":1000`), `"ordering":"strict"`)
	var ids []string
	for _, moment := range []string{"staged", "half applied", "torn", "recovering"} {
		hit := false
		for try := 0; try < 5 && !hit; try++ {
			subject := fmt.Sprint("box", len(ids))
			document := documentAbout(slices.Repeat([]string{subject}, size)...)
			hit = killInCommit(t, process, document, moment)

			// The index finds what was recovered, and the duplicate window knows it.
			terminal := process.Party("terminal")
			found := notificationIDs(storedOn(terminal, "&identifier="+subject))
			receipts := terminal.Publish("container", document)
			if len(found) > 0 && !slices.Equal(found, receiptIDs(receipts)) ||
				slices.ContainsFunc(receipts, func(r wire.Receipt) bool { return r.Duplicate != (len(found) > 0) }) {
				t.Fatalf("killed when %s: %d of %d events were stored, and the repeat began with %+v", moment, len(found), size, receipts[0])
			}
			ids = append(ids, receiptIDs(receipts)...)
		}
		t.Logf("a kill when %s came in time: %v", moment, hit)
	}
	process.Party("terminal").Settled(sub.ID)
	mustKeepOrder(t, sink.Accepted(), ids)
}

func TestLargeAndHalfRepeatedPublishesSurviveAKill(t *testing.T) {
	t.Parallel()
	process, sink := routertest.StartProcess(t), routertest.NewSink(t)
	terminal := process.Party("terminal")
	terminal.Channel("container")
	terminal.Channel("container.scans", `"disclosure":"full"`)
	sub := terminal.Subscribe(terminal, "container", sink.JSON(`"batch":1000`))
	terminal.Act(sub.ID, "pause")

	events := make([]string, 20_000)
	for i := range events {
		events[i] = routertest.Event("unloading", "box")
	}
	var old []string
	for i := 0; i < len(events); i += 2 {
		old = append(old, events[i])
	}
	ids := receiptIDs(terminal.Publish("container", routertest.Document(old...)))
	process.Kill()
	process.Start()
	terminal = process.Party("terminal")
	for i, receipt := range terminal.Publish("container", routertest.Document(events...)) {
		if receipt.Duplicate != (i%2 == 0) || receipt.Duplicate && receipt.ID != ids[i/2] {
			t.Fatalf("event %d gave %+v", i, receipt)
		} else if !receipt.Duplicate {
			ids = append(ids, receipt.ID)
		}
	}

	epcs := subjectsFor("urn:epc:id:sgtin:0614141.107346.", 100_000, 100_000)
	scan := `"` + strings.Repeat("x", 30<<20) + `"`
	ids = slices.Concat(ids, receiptIDs(terminal.Publish("container", routertest.Event("packing", epcs...))), receiptIDs(terminal.Publish(
		"container.scans", `{"specversion":"1.0","id":"1","source":"gate","type":"scan","data":`+scan+`}`, "Content-Type", "application/cloudevents+json")))
	process.Kill()
	process.Start()
	terminal = process.Party("terminal")
	terminal.Act(sub.ID, "resume")
	routertest.Eventually(t, "the pushes", func() bool {
		pushed := 0
		for _, push := range sink.Attempts() {
			pushed += len(push.Notifications)
		}
		return pushed >= len(ids)
	})
	terminal.Settled(sub.ID)
	pushed := sink.Accepted()
	if mustKeepOrder(t, pushed, ids); len(pushed) != len(ids) {
		t.Errorf("%d pushes for %d events", len(pushed), len(ids))
	}
	for _, n := range pushed {
		if what := n.Data.What; n.Label == "packing" && len(what.EPCs)+what.Omitted != len(epcs) || n.Label == "scan" && string(n.Data.Content) != scan {
			t.Errorf("%s came with %d identifiers, %d omitted and %d bytes of content", n.Label, len(what.EPCs), what.Omitted, len(n.Data.Content))
		}
	}
	if found := storedOn(terminal, "&identifier="+epcs[99_999]); len(found) != 1 || !slices.Equal(found[0].Data.What.EPCs, epcs) {
		t.Errorf("the last identifier finds %d events, or not the whole", len(found))
	}
}

package acceptance

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// boxEvents returns events for the boxes box0, box1 and so on.
func boxEvents(n int) (events []string) {
	for i := range n {
		events = append(events, routertest.Event("loading", fmt.Sprint("box", i)))
	}
	return events
}

// readAll pages through notifications to their end, and reports whether there was a gap.
func readAll(p *routertest.Party, path, after string) (ids, subjects []string, gap bool) {
	p.T.Helper()
	for {
		page := routertest.As[routertest.Page](p.Call("GET "+path+"/notifications?limit=1000&after="+after, "").Must(http.StatusOK))
		for _, n := range page.Items {
			ids, subjects = append(ids, n.ID), append(subjects, n.Subject)
		}
		if after, gap = page.Next, gap || page.Gap; len(page.Items) == 0 && !page.Gap {
			return ids, subjects, gap
		}
	}
}

func requireBoxes(t *testing.T, p *routertest.Party, channel string, n int) {
	t.Helper()
	_, subjects, _ := readAll(p, channel, "")
	for i, subject := range subjects {
		if subject != fmt.Sprint("box", i) {
			t.Fatalf("notification %d is about %s", i, subject)
		}
	}
	if len(subjects) != n {
		t.Fatalf("the channel has %d notifications, want %d", len(subjects), n)
	}
}

// filesHolding returns the files in a folder that hold a text.
func filesHolding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) { // folders and files that have gone hold nothing
			paths = append(paths, path)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return paths
}

func inAnHour(r *routertest.Router) string {
	return "?startAfter=" + url.QueryEscape(r.Clock.Now().Add(time.Hour).Format(time.RFC3339))
}

func TestAnImportTakesWhatARequestCannot(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.MaxRequest, c.MaxEvents = 64<<10, 100 })
	terminal, events := r.Party("terminal"), boxEvents(2500)
	channel := terminal.Channel("cargo", `"autoCreate":true`) + ".old"
	events[9] = strings.Replace(events[9], "{", `{"ilmd":{"example:price":"withheld"},`, 1)
	terminal.Call("POST "+channel+"/events", routertest.Document(events...)).Must(http.StatusRequestEntityTooLarge)

	answer := terminal.Call("POST "+channel+"/import", routertest.Document(events[:2000]...)).Must(http.StatusAccepted, `"jobid"`, `"createdDateTime"`, `"exclusive":false`)
	first := terminal.Ends(routertest.As[wire.Operation](answer).ID, wire.OperationSucceeded)
	second := terminal.Carry(channel+"/import", strings.Join(events, "\n"))
	if answer.Header.Get("Location") != "/v1/operations/"+first.ID || first.ObjectID != "terminal/cargo.old" ||
		second.Progress != (wire.Progress{Done: 2500, Total: 2500, Unit: "events", Repeated: 2000}) {
		t.Errorf("the imports are %+v and %+v", first, second)
	}
	terminal.Call("GET "+second.Log, "").Must(http.StatusOK, `"DateTime"`, `"Entry":"Stored 500 events; 2000 had been published before"`)
	requireBoxes(t, terminal, channel, 2500)
	routertest.Eventually(t, "the uploads to go", func() bool { return routertest.Files(t, r.Broker) == 0 })
	if holding := filesHolding(t, r.Config.Data, "withheld"); holding != nil {
		t.Errorf("what was withheld is in %v", holding)
	}

	terminal.Call("DELETE "+channel, "").Must(http.StatusNoContent)
	terminal.Call("GET /v1/operations", "").Must(http.StatusOK, `"items":[]`)
}

func TestABadImportIsRefusedWhole(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) {
		c.MaxRequest, c.MaxImport, c.MaxImportEvents, c.PartyFiles = 64<<10, 1<<20, 1500, 500<<10
	})
	terminal, events := r.Party("terminal"), boxEvents(1501)
	channel := terminal.Channel("cargo", `"linkTemplate":"https://t.example/{id}"`)
	refuse := func(query, body string, status int, why string) {
		t.Helper()
		terminal.Call("POST "+channel+"/import"+query, body).Must(status, why)
	}
	junk := `"junk":"` + strings.Repeat("x", 40<<10) + `","eventList":[` + events[0] + `],`
	refuse("", routertest.Document(append(events[:700:700], routertest.EventAt("yesterday", "loading", "box"))...), 400, "event 701: eventTime")
	refuse("", routertest.Document(events[:700]...)[:100_000], 400, "event ")
	refuse("", "", 400, "empty")
	refuse("", strings.Repeat(" ", 2<<20), 413, "1.0 MiB")
	refuse("", strings.Repeat(`{"label":"x"}`, 1501), 413, "more than 1500 events")
	refuse("", routertest.Document(events[0], routertest.Event("loading", strings.Repeat("x", 500<<10))), 413, "event 2: one event")
	refuse("", "{"+strings.Repeat(junk, 3)+`"type":"EPCISDocument"}`, 413, "no list of events")
	refuse("", routertest.Document(events[:1500]...), 507, "500 KiB")
	refuse("?startAfter=soon", events[0], 400, "startAfter")
	refuse("?exclusive=true", events[0], 403, "only an operator")
	terminal.Call("GET /v1/operations", "").Must(http.StatusOK, `"items":[]`)
	terminal.Call("GET /v1/operations?sort=name", "").Must(http.StatusBadRequest, "sort: use one of")
	requireBoxes(t, terminal, channel, 0)
	terminal.Carry(channel+"/import", routertest.Document(events[:700]...)) // the refusals have left its room free
}

func TestAnImportHeedsWhatChangedWhileItWaited(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	shipper, carrier := r.Party("shipper"), r.Party("carrier")
	channel := shipper.Channel("order", `"disclosure":"full"`)
	shipper.Call("POST "+channel+"/publishers", `{"party":"carrier"}`).Must(http.StatusCreated)
	priced := strings.Replace(routertest.Event("loading", "box0"), "{", `{"ilmd":{"example:price":"withheld"},`, 1)
	carriers, own := carrier.Submit(channel+"/import"+inAnHour(r), routertest.Event("loading", "crate")), shipper.Submit(channel+"/import"+inAnHour(r), priced)

	shipper.Call("DELETE "+channel+"/publishers/carrier", "").Must(http.StatusNoContent)
	shipper.Call("PATCH "+channel, `{"disclosure":"metadata"}`).Must(http.StatusOK)
	r.Restart()
	r.Clock.Move(2 * time.Hour)
	shipper.Ends(own.ID, wire.OperationSucceeded)
	if failed := carrier.Ends(carriers.ID, wire.OperationFailed); !strings.Contains(failed.Error, "no channel") {
		t.Errorf("the carrier's import failed with %q", failed.Error)
	}
	requireBoxes(t, shipper, channel, 1)
	if paths := filesHolding(t, r.Config.Data, "withheld"); paths != nil {
		t.Errorf("what is now withheld is in %v", paths)
	}
}

func TestAnImportStoresNoLinkThatNamesWhatIsNowWithheld(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	shipper, event := r.Party("shipper"), routertest.Event("loading", boxX)
	channel := shipper.Channel("order", `"linkTemplate":"https://source.example/boxes/{subject}"`)
	made := shipper.Submit(channel+"/import"+inAnHour(r), event)
	own := shipper.Submit(channel+"/import"+inAnHour(r), event, "Link", `<https://source.example/`+boxX+`>; rel="source"`)
	plain := shipper.Submit(channel+"/import"+inAnHour(r), routertest.Event("shipping", boxX), "Link", `<https://source.example/17>; rel="source"`)

	shipper.Call("PATCH "+channel, `{"disclosure":"link","linkTemplate":"https://source.example/{id}"}`).Must(http.StatusOK)
	r.Clock.Move(2 * time.Hour)
	for _, o := range []wire.Operation{made, own} {
		if failed := shipper.Ends(o.ID, wire.OperationFailed); !strings.Contains(failed.Error, "channel order withholds") {
			t.Errorf("the import failed with %q", failed.Error)
		}
	}
	shipper.Ends(plain.ID, wire.OperationSucceeded)
	if paths := filesHolding(t, r.Config.Data, boxX); paths != nil {
		t.Errorf("what is now withheld is in %v", paths)
	}
}

func TestAnImportResumesAfterKillsWithNothingTwice(t *testing.T) {
	t.Parallel()
	process := routertest.StartProcess(t, "--party-rate", "1000")
	channel := process.Party("terminal").Channel("cargo")
	id := process.Party("terminal").Submit(channel+"/import", strings.Join(boxEvents(9000), "\n")).ID
	for _, done := range []int64{500, 2500} {
		client := process.Party("terminal")
		// It keeps to the rate by pausing after each chunk, which it has then stored and not yet counted.
		routertest.Eventually(t, "a chunk to be stored", func() bool {
			return len(routertest.As[routertest.Page](client.Call(fmt.Sprint("GET ", channel, "/notifications?identifier=box", done), "")).Items) > 0
		})
		process.Kill()
		if done > 1000 {
			process.Flags = nil
		}
		process.Start()
	}
	terminal := process.Party("terminal")
	if o := terminal.Ends(id, wire.OperationSucceeded); o.Progress.Done != 9000 || o.Progress.Repeated != 0 { // so not by the duplicate window, which would end
		t.Errorf("the import is %+v", o)
	}
	terminal.Call("GET /v1/operations/log/"+id, "").Must(http.StatusOK, "Interrupted", "Resumed")
	requireBoxes(t, terminal, channel, 9000)
}

package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/routertest"
)

type latestPage = wire.Latest[notification.Notification]

func got[T any](p *routertest.Party, path string) T {
	p.T.Helper()
	return routertest.As[T](p.Call("GET "+path, "").Must(http.StatusOK))
}

func TestPreviewIsWhatIsThenDelivered(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner, consumer := r.Party("terminal"), r.Party("carrier")
	owner.Channel("cargo", `"disclosure":"full"`)
	owner.Channel("cargo.private", `"isolated":true`)
	owner.Publish("cargo", routertest.Document(routertest.Event("loading", boxX, boxZ), routertest.Event("storing", boxZ), routertest.Event("packing", boxX)))
	owner.Publish("cargo.private", routertest.Event("inspecting", boxX))
	for terms, count := range map[string]int{
		`"forward":true`: 2, `"disclosure":"link"`: 2, `"identifiers":["` + boxX + `"]`: 1, `"identifiers":[]`: 0,
		`"filters":[{"epcis":{"EQ_bizStep":"storing"}}]`: 1,
	} {
		var filters []string
		if !strings.Contains(terms, "link") {
			filters = []string{`"filters":[{"not":{"exact":{"label":"packing"}}}]`}
		} else {
			count++
		}
		id := consumer.Subscribe(owner, "cargo", routertest.Pull, filters...).ID
		preview := routertest.As[wire.Preview[notification.Notification]](owner.Call("POST /v1/subscriptions/"+id+"/preview", "{"+terms+"}").Must(http.StatusOK))
		if status := owner.Subscription(id).Status; status != wire.Pending || preview.History {
			t.Fatalf("after a preview the request is %s, with history %t", status, preview.History)
		}
		granted := owner.Act(id, "approve", terms, `"history":true`)
		read := consumer.Read(id, "after=earliest").Items
		if slices.Reverse(read); len(read) != count || asJSON(read) != asJSON(preview.Items) {
			t.Errorf("%s: previewed %s\nand read %s", terms, asJSON(preview.Items), asJSON(read))
		}
		if granted.Disclosure != preview.Disclosure || granted.Forward != preview.Forward || asJSON(granted.IdentifierCount) != asJSON(preview.IdentifierCount) {
			t.Errorf("%s: previewed %s\nand granted %s", terms, asJSON(preview), asJSON(granted))
		}
		owner.Call("POST /v1/subscriptions/"+id+"/preview", `{"disclosure":"all"}`).Must(http.StatusBadRequest, "disclosure")
	}
}

func TestLatestReadsBackWhatAReadingGives(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner, consumer := r.Party("terminal"), r.Party("carrier")
	owner.Channel("cargo")
	owner.Channel("other")
	owner.Publish("cargo", routertest.Event("before", boxX))
	id := consumer.Granted(owner, "cargo", routertest.Pull, `"identifiers":["`+boxX+`"]`).ID
	for _, channel := range []string{"cargo", "other", "cargo"} {
		var events []string
		for n := range 300 {
			events = append(events, routertest.Event("loading", []string{boxX, boxZ, boxZ}[n%3]))
		}
		owner.Publish(channel, routertest.Document(events...))
	}
	path := "/v1/subscriptions/" + id + "/latest?limit=70&before="
	first := got[latestPage](consumer, path)
	back := first.Items
	for page := first; page.Earlier != ""; back = append(back, page.Items...) {
		page = got[latestPage](consumer, path+page.Earlier)
	}
	read := consumer.Read(id, "after=earliest&limit=1000").Items
	if slices.Reverse(back); len(read) != 200 || asJSON(back) != asJSON(read) {
		t.Fatalf("%d backwards are not the %d forwards", len(back), len(read))
	}
	later := owner.Publish("cargo", routertest.Event("departing", boxX))[0].ID
	if next := consumer.Read(id, "after="+first.Next).Items; len(next) != 1 || next[0].ID != later {
		t.Errorf("after the page comes %s", asJSON(next))
	}
	owner.Act(id, "pause")
	if held := got[latestPage](consumer, path); len(held.Items) > 0 {
		t.Errorf("a grant that its owner has paused shows %d", len(held.Items))
	}
}

func TestTimelineJoinsOwnChannelsAndGrants(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	terminal, depot, carrier := r.Party("terminal"), r.Party("depot"), r.Party("carrier")
	for _, p := range []*routertest.Party{terminal, depot, carrier} {
		p.Channel("order", `"autoCreate":true`)
	}
	carrier.Granted(terminal, "order", routertest.Pull)
	carrier.Granted(terminal, "order.7", routertest.Pull)
	limited := carrier.Granted(depot, "order", routertest.Pull, `"identifiers":["`+boxX+`"]`)
	at := func(hour int, step, box string) string {
		return routertest.EventAt(fmt.Sprintf("2027-01-02T0%d:00:00Z", hour), step, box)
	}
	terminal.Publish("order.7", at(3, "unloading", boxX))
	terminal.Publish("order.8", at(5, "loading", boxZ))
	depot.Publish("order.7", at(1, "packing", boxX))
	depot.Publish("order.7", at(4, "storing", boxZ))
	carrier.Publish("order.9", at(2, "shipping", boxX))
	expect := func(query, want string) {
		t.Helper()
		var steps []string
		for _, seen := range got[wire.Timeline[notification.Notification]](carrier, "/v1/timeline?"+query).Items {
			steps = append(steps, seen.Notification.Label)
		}
		if strings.Join(steps, " ") != want {
			t.Errorf("%s: %v, want %s", query, steps, want)
		}
	}
	expect("identifier="+boxX, "packing shipping unloading")
	expect("identifier="+boxZ, "loading")
	expect("channel=order.7", "packing unloading")
	depot.Act(limited.ID, "revoke")
	expect("identifier="+boxX, "shipping unloading")
	carrier.Call("GET /v1/timeline", "").Must(http.StatusBadRequest, "identifier")
}

func TestTreeListsOneLevelWithRates(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	for _, name := range []string{"a", "a-b.x", "a.x", "a.y.z", "b.c.d", "c"} {
		owner.Channel(name)
	}
	r.Party("terminal2").Channel("d")
	owner.Publish("a.y.z", routertest.Document(routertest.Event("loading", boxX), routertest.Event("loading", boxZ)))
	owner.Publish("a", routertest.Event("loading", boxX))
	level := func(under string) (text string) {
		for after := ""; ; {
			page := got[wire.List[wire.Branch]](owner, "/v1/tree?limit=1&under="+under+"&after="+after)
			for _, b := range page.Items {
				text += fmt.Sprintf("[%s %t %t %d]", b.Name, b.Channel != nil, b.HasDaughters, b.LastMinute)
			}
			if after = page.Next; after == "" {
				return text
			}
		}
	}
	routertest.Eventually(t, "the rates", func() bool { return level("") == "[a true true 3][a-b false true 0][b false true 0][c true false 0]" })
	if text := level("a"); text != "[a.x true false 0][a.y false true 2]" {
		t.Error(text)
	}
	if r.Clock.Move(time.Minute); !strings.HasPrefix(level(""), "[a true true 0]") {
		t.Error(level(""))
	}
}

func TestTrafficAndTestDeliveries(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	owner, consumer, operator := r.Party("terminal"), r.Party("carrier"), r.Operator("operator")
	owner.Channel("cargo")
	sub := consumer.Granted(owner, "cargo", sink.JSON())
	owner.Publish("cargo", routertest.Document(routertest.Event("loading", boxX), routertest.Event("loading", boxZ)))
	sink.Await(2)
	consumer.Settled(sub.ID)
	r.Clock.Move(20 * time.Second)
	routertest.Eventually(t, "a sample with both events", func() bool {
		return slices.ContainsFunc(got[wire.Traffic](operator, "/v1/traffic").Samples, func(s wire.TrafficSample) bool {
			return s.Delivered > 0 && s.Delivered <= 0.2 && s.Published >= s.Delivered && s.Failed == 0
		})
	})

	test := "POST /v1/subscriptions/" + sub.ID + "/test"
	consumer.Call(test, "").Must(http.StatusOK, `"delivered":true`)
	push := sink.Attempts()[2]
	push.Request.Body = io.NopCloser(bytes.NewReader(push.Body))
	if sent, err := client.ReadWebhook(push.Request, sub.Secret); err != nil || sent[0].Type != "_test" {
		t.Errorf("the test was %s: %v", push.Body, err)
	}
	sink.Answer(routertest.Always(http.StatusGone))
	consumer.Call(test, "").Must(http.StatusOK, `"delivered":false`, "410")
	if after := consumer.Subscription(sub.ID); after.Status != wire.Active || len(after.Delivery.Failures) > 0 {
		t.Errorf("a failed test left %s", asJSON(after))
	}
	routertest.Eventually(t, "a refusal of too many tests", func() bool { return consumer.Call(test, "").Status == http.StatusTooManyRequests })
}

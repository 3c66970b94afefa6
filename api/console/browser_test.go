package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/source"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// tab is one party's window, with cookies of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) context.Context {
	binary, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs Chromium, and takes a while")
	}
	// It opens only this test's own pages, and its sandbox does not start as root.
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary), chromedp.NoSandbox)...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	check(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")))
	return ctx
}

func openTab(browser context.Context, t *testing.T, link string, width int64) *tab {
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(cancel)
	b := &tab{t, ctx}
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 900), chromedp.Navigate(link)))
	b.press("Sign in")
	return b
}

func control(label string) chromedp.Search {
	return chromedp.Search(fmt.Sprintf(`(//main//*[self::a or self::button or self::summary][starts-with(normalize-space(), %q)] | //header//*[self::a or self::button][starts-with(normalize-space(), %[1]q)])[last()]`, label))
}

// press clicks the last link or button whose text begins so, and waits for the page that it leads to.
func (b *tab) press(label string) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(control(label))); err != nil {
		b.t.Fatalf("press %q: %v", label, err)
	}
	b.sees("main")
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func input(name string) chromedp.CSS { return chromedp.CSS(fmt.Sprintf("[name=%q]", name)) }

// fill sets inputs, which come in pairs of name and value.
func (b *tab) fill(inputs ...string) {
	b.t.Helper()
	for i := 0; i < len(inputs); i += 2 {
		b.do(chromedp.SetValue(input(inputs[i]), inputs[i+1]))
	}
}

func (b *tab) holds(expression string) bool {
	// It fails while one page gives way to the next.
	held, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
	return err == nil && held
}

// sees waits until an element has each text. No party's markup may be on the
// page by then, and the page must fit its window.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	list, err := json.Marshal(append(texts, ""))
	check(b.t, err)
	// Asking a browser is costly, so this does so less often than Eventually would.
	pace := time.Tick(50 * time.Millisecond)
	routertest.Eventually(b.t, fmt.Sprintf("%q in %s", texts, selector), func() bool {
		<-pace
		return b.holds(fmt.Sprintf(`document.readyState == "complete" && %s.every(text => document.querySelector(%q)?.textContent.includes(text))`, list, selector))
	})
	if b.holds(`!!document.querySelector(".injected")`) {
		b.t.Fatal("a party's text is on the page as markup")
	}
	if b.holds(`document.documentElement.scrollWidth > innerWidth`) {
		b.t.Errorf("the page with %s is wider than its window", selector)
	}
}

// startSource serves a party's links, each with markup in it.
func startSource(t *testing.T, party *routertest.Party) string {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	asker, err := client.New(party.URL, client.Token(party.Token))
	check(t, err)
	t.Cleanup(func() { asker.Close() })
	guarded, err := source.Guard(source.Config{Router: asker, PublicURL: server.URL, AllowLimited: true}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "the whole event ", markup)
	}))
	check(t, err)
	mux.Handle("/", guarded)
	return server.URL
}

// The owner is at a desk, and the consumer on a phone.
func TestTwoPartiesInABrowser(t *testing.T) {
	browser := startBrowser(t)
	r, sink := routertest.Start(t, func(c *router.Config) { c.RetryFor = time.Hour }), routertest.NewSink(t)
	terminal := r.Party("terminal")
	owner, consumer := openTab(browser, t, linkFor(r, "terminal", false), 1280), openTab(browser, t, linkFor(r, "carrier", false), 390)
	publish := func(step, container string) {
		terminal.Publish("cargo", marked(`{"what":{"eventID":"`+step+`","epcs":["`+container+`"]},"where":{"readPoint":"§"},"why":{"bizStep":"`+step+` §"}}`))
	}

	owner.press("Create a channel")
	owner.fill("name", markup, "description", markup, "linkTemplate", startSource(t, terminal)+"/{id}")
	owner.do(chromedp.Click(input("listed")))
	owner.press("Create the channel")
	owner.sees("#about-name .error", "not a channel name")
	owner.fill("name", "cargo")
	owner.press("Create the channel")
	owner.sees(".head", "In the catalogue", markup)
	publish("early", "§")
	publish("other", box)
	owner.sees("#events", "early "+markup, box)
	owner.press("Requests")

	// The request reaches the owner's open inbox.
	consumer.do(chromedp.Click(control("Menu")))
	consumer.press("Catalogue")
	consumer.sees(".offers", markup)
	consumer.do(chromedp.Navigate(r.URL + "/subscribe?owner=terminal&channel=cargo"))
	consumer.fill("purpose", markup, "sink.type", "webhook", "sink.url", sink.URL+"?"+strings.ReplaceAll(markup, " ", "/"), "sink.headers", markup, "places", markup)
	consumer.press("Send the request")
	consumer.sees("#message", "whsec_")
	consumer.sees("#events", "Waiting for the owner")
	owner.sees("#requests", "carrier", markup)
	owner.sees(".count", "1")

	// The preview follows the terms as they are typed, and Enter approves nothing.
	owner.press("Review")
	owner.sees("#preview", box)
	owner.do(chromedp.SendKeys(input("identifiers"), markup))
	owner.sees("#preview:not([aria-busy])", "1 named", "early "+markup)
	if owner.holds(`document.querySelector("#preview").textContent.includes("` + box + `")`) {
		t.Error("the preview shows a container that the terms leave out")
	}
	_, err := chromedp.RunResponse(owner.ctx, chromedp.SendKeys(input("steps"), kb.Enter))
	check(t, err)
	owner.press("Approve")
	owner.sees("#containers", markup)

	// Events arrive on the consumer's open page, and leave an opened one open.
	consumer.sees("h1", "Active")
	publish("first", "§")
	consumer.sees("#events", "first "+markup)
	consumer.do(chromedp.Click(chromedp.CSS(".event summary")))
	publish("hidden", box)
	publish("second", "§")
	consumer.sees("#events .event:first-child", "second")
	consumer.sees(".event[open]:has(summary:focus)", "first")
	if consumer.holds(`/hidden|early/.test(document.querySelector("#events").textContent)`) {
		t.Error("the feed shows more than the grant")
	}
	consumer.press("Follow the link")
	consumer.sees("#fetched", "the whole event "+markup)
	sink.Await(2)

	// The sink fails until the retries run out, and is mended.
	consumer.press("Feed")
	consumer.press("Delivery")
	sink.Answer(routertest.Always(http.StatusInternalServerError))
	consumer.press("Send a test")
	consumer.sees("#message", "The test failed", "500")
	publish("third", "§")
	consumer.sees("#failures", "500")
	r.Clock.Move(2 * time.Hour)
	consumer.sees("#letters", "500")
	owner.sees("#dead", "1")
	sink.Answer(nil)
	consumer.press("Send all again")
	consumer.sees("#message", "1 dead letter")
	if label := sink.Await(3)[2].Label; label != "third "+markup {
		t.Errorf("the redrive sent %q", label)
	}
	consumer.sees("#dead", "0")

	// A revocation empties the consumer's open feed.
	consumer.press("Feed")
	consumer.sees("#events", "third")
	owner.do(chromedp.Click(control("Revoke the grant")))
	owner.fill("reason", markup)
	owner.press("Revoke")
	consumer.sees("#reason", "Revoked", markup)
	consumer.sees("#events", "This subscription has ended")

	r.Operator("operator").Call("POST /v1/parties/carrier/suspend", "").Must(http.StatusOK)
	consumer.sees("[role=alert]", "suspended")
}

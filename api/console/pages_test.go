package console_test

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/console"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// marked writes markup in the place of each § in some JSON.
func marked(text string) string {
	return strings.ReplaceAll(text, "§", strings.ReplaceAll(markup, `"`, `\"`))
}

var (
	anchor     = regexp.MustCompile(`<a [^>]*href="([^"]*)"`)
	ownAddress = regexp.MustCompile(`^[^:]*(\?|$)`)
)

// crawl opens every page that can be reached by links, and returns them by path.
func (u *user) crawl() map[string]string {
	u.t.Helper()
	pages, queue := map[string]string{}, []string{"/"}
	for i := 0; i < len(queue); i++ {
		page := u.get(queue[i]).must(http.StatusOK)
		pages[page.Request.URL.Path] += html.UnescapeString(page.html)
		for _, found := range anchor.FindAllStringSubmatch(page.html, -1) {
			link, _, _ := strings.Cut(html.UnescapeString(found[1]), "#")
			if !ownAddress.MatchString(link) {
				if !strings.HasPrefix(link, "https://source.example/") {
					u.t.Errorf("%s links to %s", queue[i], link)
				}
			} else if link = "/" + strings.TrimLeft(link, "./"); !slices.Contains(queue, link) {
				queue = append(queue, link)
			}
		}
	}
	return pages
}

func TestEveryPageShowsPartiesTextAsText(t *testing.T) {
	t.Parallel()
	register := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, marked(`{"§":"§"}`)) }))
	defer register.Close()
	association := isharetest.StartAssociation(t, isharetest.V20)
	r := routertest.Start(t, func(c *router.Config) {
		association.Configure(&c.Registers, c.Clock.Now)
		c.Lookups = []registers.Lookup{{Name: "reputation", URL: register.URL + "/{party}"}}
		c.Peers = []federation.PeerConfig{{Name: "inland", URL: register.URL, Parties: []string{"inland.*"}}}
	})
	association.Enrol("carrier")
	association.Change("carrier", func(p *isharetest.Party) { p.Name = markup })
	owner, consumer, sink := r.Party("terminal"), r.Party("carrier"), routertest.NewSink(t)
	owner.Channel("cargo", marked(`"description":"§","listed":true,"disclosure":"full","placeBy":"bizStep"`))
	owner.Channel("copies.all")
	owner.Call("POST /v1/rules", marked(`{"name":"<img class=injected>","sources":["cargo"],"routes":[{"label":"|§","destinations":[{"name":"<img class=injected>","channel":"copies.all"}]}]}`)).Must(http.StatusCreated)
	owner.Call("POST /v1/jobs", marked(`{"Id":"../§","Name":"§","ScheduleCRONUTC":"0 0 1 1 *","Content":"§","CallbackPath":"javascript:§"}`)).Must(http.StatusCreated)
	owner.Call("POST /v1/services", marked(`{"name":"slots","description":"§","operations":[{"name":"book"}]}`)).Must(http.StatusCreated)
	wishes := marked(`"purpose":"=§","identifiers":["§"],"filters":[{"not":{"exact":{"label":"x§"}}},{"epcis":{"EQ_bizStep":"§"}}]`)
	pending, active := consumer.Subscribe(owner, "cargo", routertest.Pull, wishes).ID, consumer.Subscribe(owner, "cargo", sink.JSON(), wishes).ID
	owner.Act(active, "approve")
	denied := owner.Act(consumer.Subscribe(owner, "cargo", routertest.Pull).ID, "deny", marked(`"reason":"§"`)).ID
	invited := routertest.As[wire.Subscription](owner.Call("POST /v1/channels/terminal/cargo/invitations", marked(`{"party":"carrier","role":"§","purpose":"§"}`)).Must(http.StatusCreated)).ID
	owner.Publish("cargo", marked(`{"what":{"epcs":["§"]},"where":{"readPoint":"§"},"why":{"bizStep":"§","disposition":"§"},"label":"§","content":"§"}`))
	owner.Carry("/v1/channels/terminal/cargo/export", "")
	consumer.Inbox("subscription.invited", invited)
	consumer.Inbox("subscription.denied", denied)

	for u, paths := range map[*user][]string{
		signIn(t, r, "terminal", true): {
			"/", "/channels", "/channels/cargo", "/channels/cargo/settings", "/requests", "/requests/" + pending, "/subscribers", "/subscribers/" + active,
			"/subscribers/" + active + "/terms", "/timeline", "/audit", "/jobs", "/job", "/rule", "/services",
		},
		signIn(t, r, "carrier", false): {"/", "/catalogue", "/subscriptions/" + active, "/subscriptions/" + active + "/settings", "/subscriptions/" + denied, "/subscriptions/" + invited},
	} {
		pages := u.crawl()
		for _, path := range paths {
			if !strings.Contains(pages[path], markup) {
				t.Errorf("%s does not show the text as it was written", path)
			}
		}
		if !strings.Contains(pages["/audit.csv"], `"'=""'></textarea>`) {
			t.Errorf("the export has no defused formula:\n%s", pages["/audit.csv"])
		}
	}
}

func TestPagesHaveThePartysRights(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	owner.Channel("cargo")
	id := r.Party("carrier").Subscribe(owner, "cargo", routertest.Pull).ID
	stranger := signIn(t, r, "stranger", false)
	for _, path := range []string{"/requests/" + id, "/subscribers/" + id, "/subscriptions/" + id, "/subscriptions/" + id + "/delivery", "/channels/cargo"} {
		stranger.get(path).must(http.StatusNotFound).lacks("carrier")
	}
	for _, path := range []string{"/health", "/parties", "/party?id=terminal", "/bus", "/audit?router=true", "/audit.csv?router=true"} {
		stranger.get(path).must(http.StatusForbidden)
	}
	stranger.post("/parties", "link", "party", "terminal").must(http.StatusForbidden)
	stranger.post("/requests/"+id, "approve").must(http.StatusNotFound)
	signIn(t, r, "carrier", false).post("/requests/"+id, "approve")
	if status := owner.Subscription(id).Status; status != wire.Pending {
		t.Errorf("the request is %s", status)
	}
}

func TestFormsKeepWhatWasTypedAndShowTheErrorBesideIt(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	owner.Channel("cargo")
	owner.Channel("bare", `"linkTemplate":""`)
	id := r.Party("carrier").Subscribe(owner, "cargo", routertest.Pull).ID
	u := signIn(t, r, "terminal", false)
	const bad = http.StatusBadRequest
	u.post("/new-channel", "create", "name", markup, "description", markup, "listed", "true").refuses(bad, "name", "not a channel name", "\n"+markup+"</textarea>", `value="true" checked`)
	u.post("/new-channel", "create", "name", "cargo").refuses(http.StatusConflict, "name", "already")
	u.post("/channels/cargo/settings", "change", "linkTemplate", "javascript:alert(1)").refuses(bad, "linkTemplate", "http", `value="javascript:alert(1)"`)
	u.post("/channels/cargo/invite", "invite", "party", "no party", "role", markup).refuses(bad, "party", "", `value="`+markup+`"`)
	u.post("/channels/bare/publish", "test", "container", box, "link", "").refuses(bad, "link", "", box)
	u.post("/requests/"+id, "approve", "expiresAt", "2001-01-01", "identifiers", box).refuses(bad, "expiresAt", "future", box, "2001-01-01")
	u.post("/requests/"+id, "preview", "identifiers", box+"\n"+strings.Repeat("x", 201)).refuses(bad, "identifiers", "200 bytes", box)
	u.post("/requests/"+id, "preview", "disclosure", "full").refuses(bad, "disclosure", "narrow", `value="full" selected`)
	ask := func(more ...string) shown {
		return u.post("/subscribe", "subscribe", append(more, "owner", "terminal", "channel", "cargo", "sink.type", "pull", "purpose", markup)...)
	}
	ask("channel", "none").refuses(http.StatusNotFound, "channel", "No channel", markup)
	ask("sink.type", "webhook", "sink.url", "nowhere").refuses(bad, "sink.url", "not a URL", markup, `value="webhook" selected`)
	ask("steps", "loading", "expression", "1 +").refuses(bad, "expression", "", "1 +", `value="loading"`)
	u.get("/timeline?by=channel&of=a+b").refuses(bad, "of", "not a channel name", `value="a b"`)
}

func TestSavingSettingsChangesOnlyWhatWasChanged(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	owner := r.Party("terminal")
	owner.Channel("cargo", `"include":["sourceList"]`)
	daughter := owner.Channel("cargo.own", `"linkTemplate":"","include":[],"listed":true,"autoCreate":false`)
	u := signIn(t, r, "terminal", false)
	u.post("/channels/cargo.own/settings", "change", "description", "Ours", "autoCreate", "false", "isolated", "true").must(http.StatusOK, "saved")
	owner.Call("GET "+daughter, "").Must(http.StatusOK, `"own":{"linkTemplate":"","include":[],"autoCreate":false,"description":"Ours","isolated":true}`)
	u.post("/channels/cargo/settings", "close", "grace", "7d").must(http.StatusOK, "The channel is closed", "Grants end").lacks("cargo/publish")
}

func (u *user) fileForm(content string) (_ *bytes.Buffer, contentType string) {
	u.t.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	check(u.t, errors.Join(parts.WriteField("check", u.check), parts.WriteField("do", "file")))
	file, err := parts.CreateFormFile("file", "events.json")
	check(u.t, err)
	_, err = io.WriteString(file, content)
	check(u.t, errors.Join(err, parts.Close()))
	return &body, parts.FormDataContentType()
}

func (u *user) upload(content string) shown {
	u.t.Helper()
	body, contentType := u.fileForm(content)
	return u.load(http.MethodPost, "/channels/cargo/publish", body, "Content-Type", contentType)
}

func TestPublishingFilesAndPagingThroughThem(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.MaxRequest = 64 << 10 })
	owner := r.Party("terminal")
	owner.Channel("cargo")
	var events []string
	for n := range 400 {
		events = append(events, routertest.Event("loading", fmt.Sprintf("box-%03d", n)))
	}
	u := signIn(t, r, "terminal", false)
	u.upload(routertest.Document(events[:2]...)).must(http.StatusOK, "Published 2 events.")
	first := u.upload(routertest.Document(events[:50]...)).must(http.StatusOK, "Published 48 events. Skipped 2", "box-049", "box-010")
	first.lacks("box-009")
	earlier := regexp.MustCompile(`rel="next" href="\.([^"]*)"`).FindStringSubmatch(first.html)[1]
	u.get(earlier).must(http.StatusOK, "box-009", "box-000", "Newest").lacks("box-010")
	u.upload(`{"type":"ObjectEvent"}`).refuses(http.StatusBadRequest, "file", "eventTime")

	imported := u.upload(routertest.Document(events...)).must(http.StatusOK, "being imported")
	u.watch(imported.Request.URL.Path)("Succeeded")
	u.get("/channels/cargo").must(http.StatusOK, "box-399")
}

func TestTheOtherActions(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	owner, consumer := r.Party("terminal"), r.Party("carrier")
	owner.Channel("cargo")
	planner, forwarder, operator := signIn(t, r, "terminal", false), signIn(t, r, "carrier", false), signIn(t, r, "operator", true)
	const ok = http.StatusOK

	id := path.Base(planner.post("/channels/cargo/invite", "invite", "party", "carrier", "identifiers", box+", crate").must(ok, "Invited", "2 named").Request.URL.Path)
	granted, taken := "/subscribers/"+id, "/subscriptions/"+id
	forwarder.post(taken, "accept", "sink.type", "webhook", "sink.url", sink.URL, "sink.headers", "Bearer own", "actual", "true").must(ok, "Active", "whsec_")
	forwarder.get(taken).lacks("whsec_")
	planner.post(granted, "add", "add", "drum\r\nsack").must(ok, "4 named")
	planner.post(granted, "add", "add", " ,").refuses(http.StatusBadRequest, "add", "Name a container")
	planner.post(granted, "remove", "remove", "crate").must(ok, "3 named").lacks("crate")
	planner.post(granted+"/terms", "approve", "forward", "true", "steps", "loading").must(ok, "3 named", "Allowed", "The business step is Loading")
	planner.get(granted+"/terms").must(ok, "The business step is Loading", "takes the place of all of your present filter")
	planner.post("/channels/cargo/publish", "test", "container", box, "step", "storing").must(ok, "Published 1 event.")
	planner.post("/channels/cargo/publish", "test", "container", box, "step", "loading")
	if sent := sink.Await(1); sent[0].Label != "loading" || sink.Attempts()[0].Request.Header.Get("Authorization") != "Bearer own" {
		t.Errorf("the sink got %+v", sent)
	}
	consumer.Settled(id)
	forwarder.post(taken+"/delivery", "replay", "from", "1h").must(ok, "replay has begun")
	sink.Await(2)
	forwarder.post(taken+"/settings", "rotate", "overlap", "0s").must(ok, "whsec_")
	planner.post(granted, "pause").must(ok, `id="reason">Paused by the owner<`)
	forwarder.post(taken+"/settings", "resume").must(http.StatusForbidden, "held by the owner")
	planner.post(granted, "resume").must(ok, "Active")
	forwarder.post(taken+"/settings", "move", "sink.url", sink.URL+"2").refuses(http.StatusBadRequest, "sink.headers", "Type the header again")
	forwarder.post(taken+"/settings", "move", "sink.url", "ftp://127.0.0.1/").refuses(http.StatusBadRequest, "sink.url", "https")
	forwarder.post(taken+"/settings", "move", "sink.url", sink.URL+"2", "sink.headers", "Bearer new").must(ok, "Pending", sink.URL+"2")
	planner.get("/requests/"+id).must(ok, "You approved this before", sink.URL+"2")
	forwarder.post(taken+"/settings", "cancel").must(ok, "No subscriptions yet")
	planner.post("/requests/"+consumer.Subscribe(owner, "cargo", routertest.Pull).ID, "deny", "reason", "no").must(ok, "denied", "No requests are waiting")

	owner.Call("POST /v1/jobs", `{"Id":"a/b","Name":"yearly","ScheduleCRONUTC":"0 0 1 1 *"}`).Must(http.StatusCreated)
	planner.post("/job?id=a%2Fb", "fire").must(ok, "By hand")
	planner.post("/job?id=a%2Fb", "pause").must(ok, "Paused")
	planner.post("/job?id=a%2Fb", "delete").must(ok, "No jobs yet")
	sleeper := routertest.As[wire.Operation](owner.Call("POST /v1/channels/terminal/cargo/export", `{"startAfter":"`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"}`).Must(http.StatusAccepted))
	planner.post("/operations/"+sleeper.ID, "cancel").must(ok, "Cancelled")
	export := planner.post("/channels/cargo/settings", "export").Request.URL.Path
	planner.watch(export)("Download")
	planner.get(export+"/result").must(ok, `"label":"storing"`)

	operator.get("/bus").must(ok, "No party has a service")
	owner.Call("POST /v1/services", `{"name":"slots","operations":[{"name":"reserve"}]}`).Must(http.StatusCreated)
	operator.get("/bus").must(ok, "slots", "terminal", "Nobody listens").lacks("reserve")

	link := regexp.MustCompile(`<code>(http[^<]*)`).FindStringSubmatch(operator.post("/parties", "link", "party", "depot").must(ok, "within 15 minutes").html)[1]
	newUser(t, r).enter(link).must(ok, "depot")
	operator.post("/party?id=carrier", "suspend").must(ok, "Suspended")
	forwarder.get("/").must(http.StatusForbidden)
	operator.post("/party?id=carrier", "reinstate")
	operator.post("/party?id=carrier", "revoke").must(ok, "Tokens revoked up to")
	forwarder.get("/").must(ok, "Your sign-in has ended")
}

func TestAnUnknownAddressGivesABrowserAPage(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	const browser, missing = "text/html,*/*;q=0.8", http.StatusNotFound
	u := signIn(t, r, "terminal", false)
	u.load(http.MethodGet, "/chanels/cargo", nil, "Accept", browser).must(missing, "That is not here", "To the overview")
	newUser(t, r).load(http.MethodGet, "/chanels", nil, "Accept", browser).must(missing, "That is not here", "Sign in")
	u.get("/chanels").must(missing, `"status":404`)
	u.load(http.MethodGet, "/v1/chanels", nil, "Accept", browser).must(missing, `"status":404`)
	u.get("/oauth/token").must(http.StatusMethodNotAllowed, "takes POST")
}

func TestAnImportOutlastsTheReadTimeout(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t, func(c *router.Config) { c.MaxRequest = 64 << 10 })
	r.Party("terminal").Channel("cargo")
	mux := http.NewServeMux()
	check(t, console.Mount(mux, console.Config{Table: r.API}))
	server := httptest.NewUnstartedServer(mux)
	server.Config.ReadTimeout = time.Second
	server.Start()
	defer server.Close()
	u := userAt(t, server.URL)
	u.enter(linkFor(r, "terminal", false))

	body, contentType := u.fileForm(strings.Repeat(routertest.Event("loading", box)+"\n", 1000))
	late, sender := io.Pipe()
	time.AfterFunc(server.Config.ReadTimeout*3/2, func() { sender.Close() })
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, u.url+"/channels/cargo/publish",
		io.MultiReader(io.LimitReader(body, 32<<10), late, body))
	check(t, err)
	request.ContentLength, request.Header["Content-Type"] = int64(body.Len()), []string{contentType}
	response, err := u.client.Do(request)
	check(t, err)
	defer response.Body.Close()
	if !strings.HasPrefix(response.Request.URL.Path, "/operations/") {
		t.Errorf("the upload ended at %s with %s", response.Request.URL.Path, response.Status)
	}
}

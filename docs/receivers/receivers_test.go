// Package receivers_test runs each receiver as a process, against a real router.
package receivers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/api/source"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

const first, second = "CSQU3054383", "MSKU9070323"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is a running receiver, whose two outputs go to one file.
type process struct {
	*exec.Cmd
	t    *testing.T
	file string
}

func start(t *testing.T, variables []string, program string, args ...string) *process {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip("needs " + program)
	}
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer out.Close()
	p := &process{exec.CommandContext(t.Context(), program, args...), t, out.Name()}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), variables...), out, out
	must(t, p.Start())
	t.Cleanup(func() {
		if _ = p.Wait(); t.Failed() { // the end of the test has killed it
			t.Logf("%s printed:\n%s", program, p.printed())
		}
	})
	return p
}

func (p *process) printed() string {
	text, err := os.ReadFile(p.file)
	must(p.t, err)
	return string(text)
}

func (p *process) await(pattern string) (match string) {
	p.t.Helper()
	routertest.Eventually(p.t, pattern, func() bool {
		match = regexp.MustCompile(pattern).FindString(p.printed())
		return match != ""
	})
	return match
}

// handled checks the notifications that it has printed, in any order.
func (p *process) handled(want ...string) {
	p.t.Helper()
	var got []string
	for _, match := range regexp.MustCompile(`"id": ?"([^"]+)"`).FindAllStringSubmatch(p.printed(), -1) {
		got = append(got, match[1])
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		p.t.Fatalf("it handled %v, want %v", got, want)
	}
}

func TestGoReceiver(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "webhook.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./webhook").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testWebhook(t, binary)
}

func TestJavaScriptReceiver(t *testing.T) {
	t.Parallel()
	testWebhook(t, "node", "webhook.mjs")
}

func testWebhook(t *testing.T, program string, args ...string) {
	if start(t, []string{"WEBHOOK_SECRET=", "PORT=0"}, program, args...).await("set WEBHOOK_SECRET|listening") == "listening" {
		t.Fatal("it runs without a secret")
	}
	r, link := routertest.Start(t), routertest.NewLink(t)
	terminal, forwarder := r.Party("terminal"), r.Party("forwarder")
	terminal.Channel("container")
	sub := forwarder.Granted(terminal, "container", fmt.Sprintf(`{"type":"webhook","url":%q}`, link.URL), `"identifiers":["`+first+`"]`)
	receiver := start(t, []string{"WEBHOOK_SECRET=" + sub.Secret, "PORT=0"}, program, args...)
	link.Lead(strings.TrimSpace(receiver.await(`http://\S+\n`)))
	path := "/v1/subscriptions/" + sub.ID

	both := terminal.Publish("container", routertest.Event("unloading", first, second))[0].ID
	receiver.await(both)
	terminal.Call("POST "+path+"/identifiers", `{"add":[{"id":"`+second+`","from":"2020-01-01T00:00:00Z"}]}`).Must(http.StatusOK)
	receiver.await(second)
	receiver.handled(both, both)

	// A repeat in a batch has another webhook-id, and after a rotation there are two signatures.
	forwarder.Call("POST "+path+"/rotate-secret", "").Must(http.StatusOK)
	forwarder.Call("PATCH "+path, fmt.Sprintf(`{"sink":{"type":"webhook","url":%q,"batch":10}}`, link.URL)).Must(http.StatusOK)
	forwarder.Call("POST "+path+"/replay", `{"from":"earliest"}`).Must(http.StatusAccepted)
	later := terminal.Publish("container", routertest.Event("loading", first))[0].ID
	receiver.await(later)
	forwarder.Settled(sub.ID)
	if d := forwarder.Subscription(sub.ID).Delivery; len(d.Failures) > 0 {
		t.Errorf("pushes failed: %+v", d.Failures)
	}

	signer, err := standardwebhooks.NewWebhook(sub.Secret)
	must(t, err)
	post := func(signed, sent string, at time.Time) routertest.Answer {
		signature, err := signer.Sign("msg_1", at, []byte(signed))
		must(t, err)
		return (&routertest.Party{T: t, URL: link.URL}).Call("POST /", sent,
			"webhook-id", "msg_1", "webhook-timestamp", strconv.FormatInt(at.Unix(), 10), "webhook-signature", signature)
	}
	const good, bad = `{"id":"good","data":{}}`, `{"id":"bad","data":{}}`
	post(good, bad, time.Now()).Must(http.StatusUnauthorized)
	post(bad, bad, time.Now().Add(-6*time.Minute)).Must(http.StatusUnauthorized)
	(&routertest.Party{T: t, URL: link.URL}).Call("POST /", bad).Must(http.StatusUnauthorized)
	post("{", "{", time.Now()).Must(http.StatusInternalServerError)
	post(good, good, time.Now()).Must(http.StatusNoContent)
	post(good, good, time.Now()).Must(http.StatusNoContent)
	receiver.await(`"good"`)
	receiver.handled(both, both, later, "good")
}

// serveSource answers the publisher's links with their path, behind the guard.
// The first answer breaks off, and the path /moved leads to another server.
func serveSource(t *testing.T, publisher *routertest.Party) string {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "elsewhere with %d tokens", len(r.Header["Authorization"]))
	}))
	t.Cleanup(elsewhere.Close)
	router, err := client.New(publisher.URL, client.Token(publisher.Token))
	must(t, err)
	t.Cleanup(router.Close)
	server, asked := httptest.NewUnstartedServer(nil), new(atomic.Bool)
	config := source.Config{Router: router, PublicURL: "http://" + server.Listener.Addr().String()}
	server.Config.Handler, err = source.Guard(config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !asked.Swap(true):
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "part")
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case r.URL.Path == "/missing":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, "data at ", r.URL.Path)
		}
	}))
	must(t, err)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestPythonReceiver(t *testing.T) {
	t.Parallel()
	r, cursor := routertest.Start(t), filepath.Join(t.TempDir(), "cursor")
	terminal, forwarder := r.Party("terminal"), r.Party("forwarder")
	origin := serveSource(t, terminal)
	terminal.Channel("container", `"linkTemplate":"`+origin+`/{eventID}"`)
	publish := func(name string) string {
		return terminal.Publish("container", fmt.Sprintf(`{"what":{"eventID":%q,"epcs":[%q]}}`, name, first))[0].ID
	}
	sub := forwarder.Subscribe(terminal, "container", routertest.Pull)
	secret := routertest.As[wire.ClientSecret](r.Operator("operator").Call("POST /v1/parties/forwarder/secret", "").Must(http.StatusCreated)).Secret
	variables := []string{"BDI_ROUTER_URL=" + r.URL, "BDI_ROUTER_CLIENT_ID=forwarder", "BDI_ROUTER_CLIENT_SECRET=" + secret}
	receiver := start(t, variables, "python3", "pull.py", sub.ID, cursor)

	terminal.Act(sub.ID, "approve")
	one := publish("one")
	receiver.await(`"data": "data at /one"`)

	// A token that is younger than the receiver's has expired, so that one has too.
	login := routertest.As[struct {
		Token string `json:"access_token"`
	}](forwarder.Call("POST /oauth/token", "grant_type=client_credentials&client_id=forwarder&client_secret="+secret, "Authorization", "").Must(http.StatusOK))
	r.Clock.Move(r.Config.LoginLife + time.Minute)
	(&routertest.Party{T: t, URL: r.URL, Token: login.Token}).Call("GET /v1/whoami", "").Must(http.StatusUnauthorized, "expired")
	moved, missing := publish("moved"), publish("missing")
	receiver.await(`"data": "elsewhere with 0 tokens"`)
	receiver.await(`(?s)no data for ` + missing + `: 404.*"data": null`)
	receiver.handled(one, moved, missing)

	routertest.Eventually(t, "the cursor to be saved", func() bool {
		saved, _ := os.ReadFile(cursor) // without it, the page is not empty
		return len(forwarder.Read(sub.ID, "after="+string(saved)).Items) == 0
	})
	must(t, receiver.Process.Kill())
	two := terminal.Publish("container", `{"what":{"epcs":["`+first+`"]},"link":"`+origin+`/twée"}`)[0].ID
	receiver = start(t, variables, "python3", "pull.py", sub.ID, cursor)
	receiver.await(`"data": "data at /tw\\u00e9e"`)
	terminal.Act(sub.ID, "revoke")
	receiver.await("the router refused: 403 .*revoked")
	if _ = receiver.Wait(); receiver.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", receiver.ProcessState)
	}
	receiver.handled(two)
}

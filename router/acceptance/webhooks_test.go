package acceptance

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func mustBeSigned(t *testing.T, push *routertest.Push, secret string) {
	t.Helper()
	verifier, err := webhooks.NewWebhook(secret)
	if err == nil {
		err = verifier.VerifyIgnoringTimestamp(push.Body, push.Request.Header)
	}
	if err != nil {
		t.Errorf("the signature: %v", err)
	}
}

// loopbackPEM returns the certificate and key of a test's TLS server.
func loopbackPEM(t *testing.T, server *httptest.Server) (certificate, key []byte) {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

func TestARestartKeepsEveryOptionAndBothSecrets(t *testing.T) {
	t.Parallel()
	s, sink := newPushScene(t), routertest.NewSink(t)
	server := httptest.NewUnstartedServer(sink)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.%s","token_type":"Bearer"}`, id, secret, r.FormValue("scope"))
	}))
	defer tokens.Close()
	certificate, key := loopbackPEM(t, server)
	p := s.approve(sink, s.forwarder.Subscribe(s.terminal, "container", fmt.Sprintf(
		`{"type":"webhook","url":%q,"headers":{"X-Tenant":"seven"},"batch":10,"rateLimit":500,"concurrency":3,"tls":{"ca":%q,"certificate":%[2]q,"key":%q},`+
			`"oauth2":{"tokenUrl":%q,"clientId":"id","clientSecret":"secret","scopes":["push"]}}`, server.URL, certificate, key, tokens.URL),
		`"ordering":"strict"`, `"filters":[{"prefix":{"subject":"mine"}}]`))
	rotated := s.forwarder.Act(p.sub.ID, "rotate-secret")
	revoked := s.subscribe(wire.Webhook)
	s.terminal.Act(revoked.sub.ID, "revoke")

	s.Restart()
	p.mustGet(s.publish("mine", "theirs")[0])
	push := p.Attempts()[0]
	for name, want := range map[string]string{"X-Tenant": "seven", "Authorization": "Bearer id.secret.push", "Content-Type": "application/cloudevents-batch+json"} {
		if got := push.Request.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	mustBeSigned(t, push, p.sub.Secret)
	mustBeSigned(t, push, rotated.Secret)
	s.Shutdown()
	revoked.mustHaveAttempts(0)
}

func TestARetryHasTheSameBytesAndAFreshSignature(t *testing.T) {
	t.Parallel()
	s, sink := newPushScene(t, func(c *router.Config) { c.FirstRetry = 8 * time.Minute }), routertest.NewSink(t)
	s.terminal.Channel("orders", `"disclosure":"full"`)
	p := s.approve(sink, s.forwarder.Subscribe(s.terminal, "orders", sink.JSON()))
	p.Answer(routertest.Always(http.StatusInternalServerError))
	const data = `{"z":"<&> é \u00e9 🚢","a":1.0,"m":9007199254740993}`
	ids := receiptIDs(s.terminal.Publish("orders", `{"specversion":"1.0","id":"1","source":"erp","type":"order","data":`+data+`}`, "Content-Type", "application/cloudevents+json"))
	p.failures(1)
	p.Answer(nil)
	s.Restart() // the retry is read from disk
	s.Clock.Move(10 * time.Minute)
	p.mustGet(ids...)

	first, second := p.Attempts()[0], p.Attempts()[1]
	mustBeSigned(t, first, p.sub.Secret)
	mustBeSigned(t, second, p.sub.Secret)
	if !bytes.Contains(first.Body, []byte(data)) || !bytes.Equal(first.Body, second.Body) {
		t.Errorf("the bodies are\n%s\n%s", first.Body, second.Body)
	}
	before, after := first.Request.Header, second.Request.Header
	then, _ := strconv.Atoi(before.Get("Webhook-Timestamp"))
	now, _ := strconv.Atoi(after.Get("Webhook-Timestamp"))
	if before.Get("Webhook-Id") != after.Get("Webhook-Id") || then == 0 || now-then < 6*60 {
		t.Errorf("the headers are\n%v\n%v", before, after)
	}
}

func TestBatchesKeepTheirSizeAndOrder(t *testing.T) {
	t.Parallel()
	s := newPushScene(t)
	p := s.subscribe(wire.Webhook, `sink."batch":100`, `"ordering":"strict"`)
	s.forwarder.Act(p.sub.ID, "pause")
	ids := s.publish(subjectsFor("box", 250, 7)...)
	s.forwarder.Act(p.sub.ID, "resume")
	p.mustGetInOrder(ids...)
	p.mustGetInOrder(append(ids, s.publish("box")...)...) // one alone does not wait for more
	var sizes []int
	for _, push := range p.Attempts() {
		sizes = append(sizes, len(push.Notifications))
		mustBeSigned(t, push, p.sub.Secret)
	}
	if fmt.Sprint(sizes) != "[100 100 50 1]" {
		t.Errorf("the batches have %v", sizes)
	}
}

func TestANewAddressWaitsForTheOwnerAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newPushScene(t, retryInAnHour)
	old := s.subscribe(wire.Webhook)
	old.failSubjects()
	ids := s.publish("good", "bad", "bad")
	old.until("one to fail", func(d *wire.Delivery) bool { return d.Lag == 2 && d.Retrying == 1 })

	moved := *old
	moved.Sink = routertest.NewSink(t)
	s.forwarder.Call("PATCH "+old.path, `{"sink":`+moved.JSON()+`}`).Must(http.StatusOK, `"status":"pending"`)
	ids = append(ids, s.publish("bad")...)
	s.Restart()
	moved.mustHaveAttempts(0)
	s.terminal.Act(old.sub.ID, "approve")
	moved.mustGetInOrder(ids[1:]...)
	old.mustHaveAttempts(2)
}

func TestARevocationEndsAStalledHandshake(t *testing.T) {
	t.Parallel()
	s, sink := newPushScene(t, retryInAnHour), routertest.NewSink(t)
	greeted, revoked, closed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server := httptest.NewUnstartedServer(sink)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateIdle {
			close(closed)
		}
	}
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		close(greeted)
		<-revoked
		return nil, nil
	}}
	server.StartTLS()
	defer server.Close()
	certificate, _ := loopbackPEM(t, server)
	p := s.approve(sink, s.forwarder.Subscribe(s.terminal, "container", fmt.Sprintf(`{"type":"webhook","url":%q,"tls":{"ca":%q}}`, server.URL, certificate)))
	s.publish("box")
	<-greeted
	s.terminal.Act(p.sub.ID, "revoke")
	close(revoked)
	<-closed
	p.mustHaveAttempts(0)
}

func TestARevocationEndsAStalledDial(t *testing.T) {
	t.Parallel()
	asked, revoked := make(chan context.Context, 1), make(chan struct{})
	s := newPushScene(t, retryInAnHour, func(c *router.Config) {
		c.Resolver = sinkResolver(func(ctx context.Context) error {
			asked <- ctx
			select {
			case <-revoked:
			case <-ctx.Done():
			}
			return nil // an address comes all the same
		})
	})
	p := s.subscribeByName()
	s.publish("box")
	lookup := <-asked
	if s.terminal.Act(p.sub.ID, "revoke"); lookup.Err() == nil {
		t.Error("the dial outlived the revocation")
	}
	close(revoked)
	s.Shutdown()
	p.mustHaveAttempts(0)
}

// It measures the whole process, so it does not run in parallel.
func TestSubscriptionsThatComeAndGoLeaveNothingBehind(t *testing.T) {
	s := newPushScene(t)
	var pushes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pushes.Add(1)
		for chunk := make([]byte, 32<<10); strings.HasSuffix(r.URL.Path, "/0"); {
			if _, err := w.Write(chunk); err != nil {
				return // the endless answer ends only when the router hangs up
			}
		}
	}))
	defer server.Close()
	type usage struct{ goroutines, descriptors, heapMiB int }
	measure := func() usage {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		open, _ := os.ReadDir("/dev/fd") // none where the system has no such folder
		return usage{runtime.NumGoroutine(), len(open), int(memory.HeapAlloc >> 20)}
	}
	var early usage
	for round := range 10 {
		ids := make([]string, 100)
		for i := range ids {
			ids[i] = s.terminal.Subscribe(s.terminal, "container", fmt.Sprintf(`{"type":"webhook","url":"%s/%d","concurrency":1}`, server.URL, i)).ID
		}
		s.publish(subjectsFor(fmt.Sprint("box", round, "-"), 2, 2)...)
		routertest.Eventually(t, "the pushes", func() bool { return pushes.Load() == int64(200*(round+1)) })
		for _, id := range ids {
			s.terminal.Call("DELETE /v1/subscriptions/"+id, "").Must(http.StatusNoContent)
		}
		if round == 1 {
			early = measure()
		}
	}
	defer func() { t.Logf("after two rounds %+v, after ten %+v", early, measure()) }()
	// The heap gets room for the caches of the log and of JetStream, which are still filling.
	routertest.Eventually(t, "usage to level off", func() bool {
		late := measure()
		return late.goroutines <= early.goroutines+10 && late.descriptors <= early.descriptors+10 && late.heapMiB <= early.heapMiB+32
	})
}

func TestTheQueryOfAWebhookIsHiddenFromTheOwner(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	owner, consumer := r.Party("owner"), r.Party("consumer")
	owner.Channel("cargo", `"policy":[{"when":"sink.url.contains('hush')","decision":"deny"}]`)
	id := consumer.Subscribe(owner, "cargo", fmt.Sprintf(`{"type":"webhook","url":"%s/hook?code=hush"}`, sink.URL)).ID
	owner.Inbox("subscription.requested", id)
	owner.Act(id, "approve")
	owner.Publish("cargo", routertest.Event("unloading", "box"))
	if sink.Await(1); sink.Attempts()[0].Request.URL.RawQuery != "code=hush" {
		t.Errorf("the push went to %s", sink.Attempts()[0].Request.URL)
	}
	consumer.Call("GET "+subscriptionAt(id), "").Must(http.StatusOK, "/hook?code=hush")
	for _, path := range []string{subscriptionAt(id), "/v1/subscriptions", "/v1/audit?subscription=" + id, "/v1/channels/owner/_inbox/notifications?after=earliest"} {
		if body := owner.Call("GET "+path, "").Must(http.StatusOK, "/hook?"+wire.Hidden).Body; bytes.Contains(body, []byte("code=")) {
			t.Errorf("%s shows the query: %s", path, body)
		}
	}
}

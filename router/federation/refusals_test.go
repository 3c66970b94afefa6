package federation_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/seal"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// as calls a router with a token that an issuer signs for a subject.
func (p *pair) as(from *authz.Issuer, to *routertest.Router, subject string, change ...func(*jwt.RegisteredClaims)) *routertest.Party {
	claims := jwt.RegisteredClaims{
		Issuer: from.ID(), Subject: subject, Audience: jwt.ClaimStrings{to.Issuer.ID()}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(4 * time.Minute)),
	}
	for _, apply := range change {
		apply(&claims)
	}
	token, err := from.Sign("bdi-peer+jwt", claims)
	if err != nil {
		p.t.Fatal(err)
	}
	return &routertest.Party{T: p.t, URL: to.URL, Token: token}
}

// newIssuer has a key that no router publishes.
func newIssuer(t *testing.T, id string) *authz.Issuer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // a failure shows below
	keys, err := authz.NewKeys(key)
	if err != nil {
		t.Fatal(err)
	}
	return authz.NewIssuer(strings.TrimPrefix(id, "urn:bdi-router:"), keys, time.Now)
}

func TestTheOwnersRouterRefusesWithTheReason(t *testing.T) {
	p := newPair(t)
	p.toPort.Cut() // or the real peer would cancel what it did not ask for
	const route, body = "PUT /v1/federation/subscriptions/sub_aaaaaaaaaaaaaaaaaaaa", `{"revision":1,"owner":"port.terminal","channel":"container","sink":{"type":"pull"}}`
	inland, consumer := p.inland.Issuer, p.forwarder.ID
	good := p.as(inland, p.port, consumer)
	good.Call(route, body).Must(http.StatusOK, `"status":"pending"`)
	good.Call(route, strings.Replace(body, "pull", "nats", 1)).Must(http.StatusOK)
	if all := routertest.As[wire.List[wire.Subscription]](p.terminal.Call("GET /v1/subscriptions", "")).Items; len(all) != 1 || all[0].Sink.Type != wire.Pull {
		t.Errorf("after a repeat the owner has %+v", all)
	}
	good.Call(route, strings.NewReplacer("pull", "nats", "1", "2").Replace(body)).Must(http.StatusConflict, "it is pending")
	good.Call(route, strings.Replace(body, "pull", "peer", 1)).Must(http.StatusBadRequest, "sink.type")
	good.Call("PUT /v1/federation/subscriptions/mine", body).Must(http.StatusBadRequest, "id: use sub_")
	good.Call("GET /v1/federation/standings?after=unknown", "").Must(http.StatusConflict, "ask without it")
	good.Call("GET /v1/subscriptions", "").Must(http.StatusUnauthorized)

	expiring := func(d time.Duration) func(*jwt.RegisteredClaims) {
		return func(c *jwt.RegisteredClaims) { c.ExpiresAt = jwt.NewNumericDate(time.Now().Add(d)) }
	}
	forged := p.as(inland, p.port, "inland.other")
	forged.Token = forged.Token[:strings.LastIndex(forged.Token, ".")] + good.Token[strings.LastIndex(good.Token, "."):]
	forged.Call(route, body).Must(http.StatusUnauthorized, "signature is wrong")
	p.as(newIssuer(t, "stranger"), p.port, consumer).Call(route, body).Must(http.StatusUnauthorized, "is not trusted")
	p.as(newIssuer(t, inland.ID()), p.port, consumer).Call(route, body).Must(http.StatusUnauthorized, "not one that router inland publishes")
	p.as(inland, p.port, consumer, func(c *jwt.RegisteredClaims) { c.Audience[0] = "other" }).Call(route, body).Must(http.StatusUnauthorized, "audience")
	p.as(inland, p.port, consumer, expiring(-time.Second)).Call(route, body).Must(http.StatusUnauthorized, "expire")
	p.as(inland, p.port, consumer, expiring(time.Hour)).Call(route, body).Must(http.StatusUnauthorized, "expire")
	p.as(inland, p.port, "port.agent").Call(route, body).Must(http.StatusForbidden, "may not speak for port.agent")
	p.as(inland, p.port, inland.ID()).Call(route, body).Must(http.StatusForbidden, "must be the consumer")
	p.as(inland, p.port, "inland.other").Call(route, body).Must(http.StatusNotFound)

	// A party within the mandate may use the owner's router directly too.
	direct := p.port.Party(consumer)
	direct.Channel("own")
	good.Call(route+"b", `{"revision":1,"owner":"inland.forwarder","channel":"own","sink":{"type":"pull"}}`).Must(http.StatusForbidden, "its own router")
	id := direct.Granted(p.terminal, "container", routertest.Pull).ID
	for _, call := range []string{"DELETE %s", "POST %s/source-tokens", "GET %s/identifiers", "GET %s/log"} {
		good.Call(fmt.Sprintf(call, "/v1/federation/subscriptions/"+id), "").Must(http.StatusNotFound, "through the calling router")
	}
	if listed := good.Call("GET /v1/federation/standings", "").Must(http.StatusOK).Body; strings.Contains(string(listed), id) {
		t.Errorf("the peer is told of a subscription that it did not make: %s", listed)
	}
}

func TestTheConsumerIsToldOfARefusal(t *testing.T) {
	p := newPair(t)
	ask := func(party *routertest.Party, more string) routertest.Answer {
		return party.Call("POST /v1/subscriptions", `{"owner":"port.terminal","sink":{"type":"pull"},`+more+`}`)
	}
	ask(p.forwarder, `"channel":"nothing"`).Must(http.StatusNotFound, "router port refuses: no channel")
	ask(p.forwarder, `"channel":"_inbox"`).Must(http.StatusNotFound)
	ask(p.forwarder, `"channel":"container","start":"soon"`).Must(http.StatusBadRequest, "start:")
	ask(p.forwarder, `"channel":"container","filters":[{"cel":"("}]`).Must(http.StatusBadRequest, "filters")
	ask(p.inland.Party("outsider"), `"channel":"container"`).Must(http.StatusForbidden, "may not speak for outsider")
	p.port.Restart(func(c *router.Config) { c.Peers = nil })
	ask(p.forwarder, `"channel":"container"`).Must(http.StatusForbidden, "is not trusted")
	p.forwarder.Call("GET /v1/subscriptions", "").Must(http.StatusOK, `"items":[]`)
}

func TestTheConsumersRouterTakesOnlySealedBatches(t *testing.T) {
	p := newPair(t)
	id, other := p.granted(routertest.Pull), p.granted(routertest.Pull)
	const event = `{"specversion":"1.0","id":"one","source":"https://port.example","type":"container.x","time":"2027-01-02T08:00:00Z",` +
		`"owner":"port.terminal","cursor":"c","supplier":"another","data":{"link":"https://source.example/1"}}`
	port := p.port.Issuer
	sealed := func(by *authz.Issuer, subscription string, replacements ...string) string {
		events := [][]byte{[]byte(strings.Replace(event, `"one"`, `"zero"`, 1)), []byte(strings.NewReplacer(replacements...).Replace(event))}
		batch, err := seal.Batch(events, bytes.Clone, seal.Claims{RegisteredClaims: jwt.RegisteredClaims{Issuer: by.ID()}, Subscription: subscription}, by.Sign)
		if err != nil {
			t.Fatal(err)
		}
		return string(batch)
	}
	peer, route := p.as(port, p.inland, port.ID()), "POST /v1/federation/subscriptions/"+id+"/notifications"
	for reason, batch := range map[string]string{
		"JSON array":             event,
		"not valid JSON":         strings.TrimSuffix(sealed(port, id), "]"),
		"has no seal":            "[" + event + "]",
		"was changed":            strings.Replace(sealed(port, id), `"one"`, `"two"`, 1),
		"signature":              sealed(newIssuer(t, port.ID()), id),
		"another router or":      sealed(port, other),
		"owner and type":         sealed(port, id, "port.terminal", "port.agent"),
		"which is to container":  sealed(port, id, "container.x", "vessel"),
		"notification 2: id":     sealed(port, id, `"one"`, `"a\nb"`),
		"absolute http or https": sealed(port, id, "https://source", "ftp://source"),
		"wrong type":             sealed(port, id, `"2027-01-02T08:00:00Z"`, "7"),
	} {
		peer.Call(route, batch).Must(http.StatusBadRequest, reason)
	}
	p.forwarder.Channel("own")
	local := p.forwarder.Subscribe(p.forwarder, "own", routertest.Pull).ID
	peer.Call(strings.Replace(route, id, local, 1), sealed(port, local)).Must(http.StatusNotFound)
	wantIDs(t, p.forwarder.Read(id, "").Items)

	for range 2 {
		peer.Call(route, sealed(port, id)).Must(http.StatusNoContent)
	}
	wantIDs(t, p.forwarder.Read(id, "").Items, "zero", "one")
	wantIDs(t, p.forwarder.Read(other, "").Items)
	p.forwarder.Call("GET /v1/subscriptions/"+id+"/notifications", "").Must(http.StatusOK, `"supplier":"another"`)

	p.inland.Restart(func(c *router.Config) { c.PartyBytes = 1 })
	peer.Call(route, sealed(port, id, `"one"`, `"two"`)).Must(http.StatusInsufficientStorage, "quota")
	p.inland.Restart(trusting("port", p.toPort.URL, "port.agent"))
	peer.Call(route, sealed(port, id)).Must(http.StatusForbidden, "may not speak for port.terminal")
}

func TestABatchUnderManySealsIsTakenWholeAndInOrder(t *testing.T) {
	p := newPair(t)
	id, port := p.granted(routertest.Pull), p.port.Issuer
	ids := make([]string, 1001)
	for i := range ids {
		ids[i] = fmt.Sprint("n", i+1)
	}
	sealed := func(ids []string) string {
		batch, err := seal.Batch(ids, func(id string) []byte {
			return fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"https://port.example","type":"container",`+
				`"time":"2027-01-02T08:00:00Z","owner":"port.terminal","cursor":"c\"","data":{}}`, id)
		}, seal.Claims{RegisteredClaims: jwt.RegisteredClaims{Issuer: port.ID()}, Subscription: id}, port.Sign)
		if err != nil {
			t.Fatal(err)
		}
		return string(batch)
	}
	peer, route := p.as(port, p.inland, port.ID()), "POST /v1/federation/subscriptions/"+id+"/notifications"
	full := sealed(ids[:1000])
	peer.Call(route, sealed(ids)).Must(http.StatusRequestEntityTooLarge, "at most 1000")
	for _, n := range []string{"1", "129", "700", "1000"} {
		peer.Call(route, strings.Replace(full, `"n`+n+`"`, `"other"`, 1)).Must(http.StatusBadRequest, "notification "+n+": ", "was changed")
	}
	peer.Call(route, strings.TrimSuffix(full, "]")+",7]").Must(http.StatusBadRequest, "notification 1001: it is not an object")
	peer.Call(route, "[]").Must(http.StatusNoContent)
	wantIDs(t, p.forwarder.Read(id, "").Items)

	peer.Call(route, full).Must(http.StatusNoContent)
	wantIDs(t, p.forwarder.Read(id, "limit=1000").Items, ids[:1000]...)
}

func TestAPeerIsKnownByItsAuthorityAndID(t *testing.T) {
	p := newPair(t)
	behind, _ := url.Parse(p.port.URL) // the router wrote it
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(behind))
	t.Cleanup(func() {
		p.inland.Shutdown()
		front.Close()
	})
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	ask := func(ca, id string) wire.Subscription {
		p.inland.Restart(trusting("port", front.URL, "port.*"), func(c *router.Config) { c.Peers[0].CA, c.Peers[0].ID = ca, id })
		return p.forwarder.Subscribe(p.terminal, "container", routertest.Pull)
	}
	for reason, sub := range map[string]wire.Subscription{"unknown authority": ask("", ""), "calls itself": ask(ca, "urn:other")} {
		if !strings.Contains(sub.Reason, reason) {
			t.Errorf("the reason is %q, without %q", sub.Reason, reason)
		}
	}
	p.terminal.Subscription(ask(ca, p.port.Issuer.ID()).ID)
}

func TestBadPeerSettings(t *testing.T) {
	for text, reason := range map[string]string{
		`https://port.example`:                                  "give an object",
		`{"url":"http://port.example","parties":["a"]}`:         "use https",
		`{"url":"port.example","parties":["a"]}`:                "url:",
		`{"url":"https://port.example"}`:                        "parties:",
		`{"url":"https://port.example","parties":["a*b"]}`:      "parties[0]",
		`{"url":"https://port.example","parties":["a"],"x":""}`: "x: unknown field",
	} {
		if err := new(federation.PeerConfig).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

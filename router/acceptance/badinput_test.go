package acceptance

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// refusedAtBothDoors wants a publish refused over HTTP, and in the same words over NATS.
func (h *harbour) refusedAtBothDoors(conn *nats.Conn, channel, body string, status int, detail string, headers ...string) {
	h.t.Helper()
	answer := h.terminal.Call("POST "+channelAt(channel)+"/events", body, headers...)
	h.refused(answer, status, detail)
	reply := h.request(conn, channel, body, headers...)
	if !bytes.Equal(reply.Data, answer.Body) || reply.Header.Get(micro.ErrorCodeHeader) != strconv.Itoa(status) || !strings.Contains(reply.Header.Get(micro.ErrorHeader), detail) {
		h.t.Errorf("NATS answered %v %.400s, and HTTP %.400s", reply.Header, reply.Data, answer.Body)
	}
}

func TestABrokenPublishIsRefusedWhole(t *testing.T) {
	h := newHarbour(t)
	h.terminal.Channel("box")
	conn, xml := h.dial(h.terminal), usualForms()["xml2"][0]
	second := func(old, with string) string {
		return routertest.Document(unloadingJSON, strings.Replace(palletEvent, old, with, 1))
	}
	h.storingNothing(func() {
		for _, c := range [][2]string{
			{"", "empty"},
			{second("08:00:00Z", "08:00:00"), "event 2: eventTime"},
			{second("OBSERVE", "WATCH"), "event 2: action"},
			{second(palletList, `"epcList":[{}]`), "event 2: epcList[0]"},
			{second(palletList, `"link":"here"`), "event 2: link"},
			{second(`"action":`, `"action"`), "event 2"},
			{unloadingJSON + "\n" + palletEvent[:50], "event 2"},
			{strings.Replace(xml, "<action>OBSERVE</action>", "", 1), "event 1: action"},
			{xml[:len(xml)-5], "XML"},
			{`{"type":"ObjectEvent","deep":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}", "64"},
		} {
			h.refusedAtBothDoors(conn, "box", c[0], http.StatusBadRequest, c[1])
		}
		h.refusedAtBothDoors(conn, "box", palletEvent, http.StatusBadRequest, "Idempotency-Key", "Idempotency-Key", strings.Repeat("k", 1025))
		h.refusedAtBothDoors(conn, "box", palletEvent, http.StatusBadRequest, "Label", "Label", strings.Repeat("k", 1025))
		h.refusedAtBothDoors(conn, "vessel", palletEvent, http.StatusNotFound, "vessel")
		h.refusedAtBothDoors(conn, "_inbox", palletEvent, http.StatusForbidden, "only the router")
		h.refusedAtBothDoors(conn, "box"+strings.Repeat(".a", 16), palletEvent, http.StatusBadRequest, "16 levels")
		h.refused(h.terminal.Call("POST "+channelAt("box")+"/events", palletEvent, "Content-Encoding", "gzip"), http.StatusBadRequest, "gzip")
		h.refused(h.terminal.Call("POST "+channelAt("box")+"/events", palletEvent, "Content-Encoding", "br"), http.StatusUnsupportedMediaType, "gzip")
	})
}

func TestNoContextOrEntityIsFetchedOrExpanded(t *testing.T) {
	h := newHarbour(t)
	h.terminal.Channel("box")
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetches.Add(1) }))
	defer server.Close()
	xml := usualForms()["xml2"][0]
	h.terminal.Publish("box", palletEventWith(`"@context":["`+server.URL+`/context"]`))
	h.terminal.Publish("box", `<!DOCTYPE e:EPCISDocument SYSTEM "`+server.URL+`/dtd">`+xml)
	h.storingNothing(func() {
		for _, entity := range []string{`"expanded"`, `SYSTEM "` + server.URL + `/entity"`} {
			body := `<!DOCTYPE e:EPCISDocument [<!ENTITY id ` + entity + `>]>` + strings.Replace(xml, "urn:uuid:1", "&id;", 1)
			h.refused(h.terminal.Call("POST "+channelAt("box")+"/events", body), http.StatusBadRequest, "entit")
		}
	})
	if fetches.Load() > 0 {
		t.Errorf("the router fetched %d times", fetches.Load())
	}
}

func TestARequestGoesUpToEachLimitAndNotPastIt(t *testing.T) {
	h := newHarbour(t, func(c *router.Config) { c.MaxRequest, c.MaxEvents, c.MaxIdentifiers = 4096, 3, 4 })
	h.terminal.Channel("box")
	conn := h.dial(h.terminal)
	events := func(n int) string { return strings.Repeat(`{"label":"tick"}`+"\n", n) }
	objects := func(n int) string { return routertest.Event("loading", slices.Repeat([]string{boxX}, n)...) }
	padded := func(n int) string { return palletEvent + strings.Repeat(" ", n-len(palletEvent)) }
	for _, body := range []string{events(3), objects(4), padded(4096)} {
		h.terminal.Publish("box", body)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(strings.Replace(padded(1<<20), "shipping", "packed", 1))); err != nil || packer.Close() != nil {
		t.Fatal("cannot compress")
	}
	h.storingNothing(func() {
		h.refusedAtBothDoors(conn, "box", events(4), http.StatusRequestEntityTooLarge, "3 events")
		h.refusedAtBothDoors(conn, "box", objects(5), http.StatusRequestEntityTooLarge, "4 identifiers")
		h.refusedAtBothDoors(conn, "box", padded(4097), http.StatusRequestEntityTooLarge, "4.0 KiB")
		h.refused(h.terminal.Call("POST "+channelAt("box")+"/events", packed.String(), "Content-Encoding", "gzip"), http.StatusRequestEntityTooLarge, "4.0 KiB")
		h.refused(h.terminal.Call("POST /v1/channels", `{"name":"big"}`+strings.Repeat(" ", 4096)), http.StatusRequestEntityTooLarge, "4.0 KiB")
	})
}

func TestTheDefaultLimitsAreThoseDocumented(t *testing.T) {
	h := newHarbour(t)
	events := "POST " + h.terminal.Channel("box") + "/events"
	h.storingNothing(func() {
		h.refused(h.terminal.Call(events, strings.Repeat(`{"label":"tick"}`+"\n", 20_001)), http.StatusRequestEntityTooLarge, "20000 events")
		h.refused(h.terminal.Call(events, routertest.Event("loading", slices.Repeat([]string{"x"}, 100_001)...)), http.StatusRequestEntityTooLarge, "100000 identifiers")
	})
}

func TestQuotasHoldOnePartyBackAndNotAnother(t *testing.T) {
	h := newHarbour(t, func(c *router.Config) { c.PartyChannels, c.PartyBytes = 3, 16<<10 })
	events := "POST " + h.terminal.Channel("box", `"placeBy":"bizStep"`) + "/events"
	h.terminal.Channel("box.a")
	h.storingNothing(func() {
		h.refused(h.terminal.Call(events, routertest.Document(routertest.Event("b"), routertest.Event("c"))), http.StatusTooManyRequests, "3 channels")
		h.refused(h.terminal.Call(events, strings.Repeat(`{"label":"tick"}`+"\n", 200)), http.StatusInsufficientStorage, "16 KiB")
	})
	h.terminal.Publish("box", routertest.Event("b"))
	h.refused(h.terminal.Call("POST /v1/channels", `{"name":"vessel"}`), http.StatusTooManyRequests, "3 channels")
	h.forwarder.Channel("truck")
	h.forwarder.Publish("truck", palletEvent)
}

func TestAPartyPastItsRateIsToldToWait(t *testing.T) {
	h := newHarbour(t, func(c *router.Config) { c.PartyRate = 5 })
	events := "POST " + h.terminal.Channel("box") + "/events"
	h.terminal.Publish("box", strings.Repeat(`{"label":"tick"}`+"\n", 500))
	answer := h.terminal.Call(events, palletEvent)
	h.refused(answer, http.StatusTooManyRequests, "5 events a second")
	if wait, err := strconv.Atoi(answer.Header.Get("Retry-After")); err != nil || wait < 2 || wait > 100 {
		t.Errorf("Retry-After is %q", answer.Header.Get("Retry-After"))
	}
	h.forwarder.Channel("truck")
	h.Restart()
	if got := h.history("box", "limit=1000").Items; len(got) != 500 {
		t.Errorf("%d notifications were stored", len(got))
	}
}

func TestEachBadTokenIsRefusedWithItsCause(t *testing.T) {
	h := newHarbour(t)
	events := "POST " + h.terminal.Channel("box") + "/events"
	must := func(token string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	id := h.Issuer.ID()
	claims := jwt.RegisteredClaims{Issuer: id, Audience: []string{id}, Subject: "terminal", ExpiresAt: jwt.NewNumericDate(time.Now().Add(24 * time.Hour))}
	own, other := strings.Split(h.terminal.Token, "."), strings.Split(h.forwarder.Token, ".")
	expired := must(h.Issuer.Token("terminal", time.Minute, false))
	h.holding(expired).Publish("box", unloadingJSON)
	h.Clock.Move(time.Minute)

	h.storingNothing(func() {
		for cause, token := range map[string]string{
			"missing":             "",
			"malformed":           "open-sesame",
			"expired":             expired,
			"unsigned":            must(jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)),
			"HS256":               must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("guess"))),
			"signature is wrong":  fmt.Sprintf("%s.%s.%s", own[0], own[1], other[2]),
			"another data folder": routertest.Start(t).Party("terminal").Token,
			"is not this router":  must(authz.NewIssuer("elsewhere", h.API.Keys, time.Now).Token("terminal", time.Hour, false)),
		} {
			answer := h.holding(token).Call(events, palletEvent)
			if h.refused(answer, http.StatusUnauthorized, cause); !strings.HasPrefix(answer.Header.Get("WWW-Authenticate"), "Bearer") {
				t.Errorf("%s: there is no challenge", cause)
			}
			if conn, err := tryNATS(t, h.Broker.URL(), token); err == nil {
				conn.Close()
				t.Errorf("%s: NATS lets the token in", cause)
			}
		}
	})
	h.wantNowhere(expired, h.terminal.Token, "open-sesame")
}

package acceptance

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/router/routertest"
)

// subjectRow is a request on a subject that the router serves, and the error
// code that each caller gets: "" for success.
type subjectRow struct {
	subject, body             string
	header                    nats.Header
	owner, consumer, stranger string
}

var subjectTable = map[string]subjectRow{
	"bdi.publish.>": {subject: "bdi.publish.cargo", body: routertest.Event("loading", "box"), consumer: "403", stranger: "404"},

	"job-notification-topic": {subject: "job-notification-topic", body: yearly, header: nats.Header{"Label": {"CreateJob"}}},

	"controlQueue": {subject: "controlQueue"},
	"bdi.router.>": {subject: "bdi.router.channels.change", body: `{"name":"cargo","listed":false}`, consumer: "403", stranger: "404"},
	"bdi.call.>":   {subject: "{queue}", owner: "503", consumer: "503", stranger: "404"}, // no instance is live
}

func (s *scene) connect(t *testing.T, role string) *nats.Conn {
	return connectNATS(t, s.r.Broker.URL(), s.caller(t, role))
}

// servedSubjects are the router's in a party's account, as long as the party itself has subscribed to none.
func servedSubjects(t *testing.T, r *routertest.Router, party string) []string {
	t.Helper()
	link, err := r.Broker.Link(party)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	reply, err := link.Request("$SYS.REQ.ACCOUNT.PING.CONNZ", []byte(`{"subscriptions":true}`), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	var answer struct{ Data server.Connz }
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		t.Fatal(err)
	}
	for _, conn := range answer.Data.Conns {
		if len(conn.Subs) > 0 {
			return conn.Subs
		}
	}
	t.Fatalf("the router serves nothing: %s", reply.Data)
	return nil
}

func TestEverySubjectAsEveryCaller(t *testing.T) {
	t.Parallel()
	r, sink := routertest.Start(t), routertest.NewSink(t)
	s := newScene(t, r, sink)
	for _, role := range []string{"nobody", "key"} {
		if conn, err := nats.Connect(r.Broker.URL(), nats.Token(s.caller(t, role).Token)); !errors.Is(err, nats.ErrAuthorization) {
			conn.Close()
			t.Errorf("connecting as %s gave %v", role, err)
		}
	}
	s.withService()
	s.connect(t, "owner")
	for _, served := range servedSubjects(t, r, s.owner.ID) {
		row, listed := subjectTable[served]
		if !listed {
			t.Errorf("%s is missing from the table of subjects", served)
			continue
		}
		for role, want := range map[string]string{"owner": row.owner, "consumer": row.consumer, "stranger": row.stranger} {
			request := &nats.Msg{Subject: s.fill(row.subject), Data: []byte(s.fill(row.body)), Header: nats.Header{"Bdi-Owner": {s.owner.ID}}}
			maps.Copy(request.Header, row.header)
			reply, err := s.connect(t, role).RequestMsg(request, time.Minute)
			if err != nil || reply.Header.Get("Nats-Service-Error-Code") != want {
				t.Errorf("%s as %s: %v %+v, want code %q", served, role, err, reply, want)
			}
		}
	}
}

func TestPushesReachTheConsumerAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t, routertest.Start(t), routertest.NewSink(t))
	subject := s.consumer.Granted(s.owner, "cargo", `{"type":"nats"}`).Sink.Subject
	conns, heard := map[string]*nats.Conn{}, map[string]*nats.Subscription{}
	for _, role := range []string{"owner", "stranger", "consumer"} {
		var err error
		conns[role] = s.connect(t, role)
		if heard[role], err = conns[role].SubscribeSync(">"); err != nil {
			t.Fatal(err)
		}
		if role != "consumer" {
			err = conns[role].Publish(subject, []byte("forged by "+role))
		}
		if err := errors.Join(err, conns[role].Flush()); err != nil {
			t.Fatal(err)
		}
	}
	id := s.owner.Publish("cargo", routertest.Event("loading", "box"))[0].ID
	if push, err := heard["consumer"].NextMsg(time.Minute); err != nil || !strings.Contains(string(push.Data), id) {
		t.Fatalf("the consumer first heard %+v, %v", push, err)
	}
	for _, role := range []string{"owner", "stranger"} {
		if err := conns[role].Flush(); err != nil {
			t.Fatal(err)
		}
		if n, _, _ := heard[role].Pending(); n != 1 {
			t.Errorf("the %s heard %d messages, want only its own", role, n)
		}
	}
}

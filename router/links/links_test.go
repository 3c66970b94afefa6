package links

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestALinkOutlivesItsPartyByAWholeSweep(t *testing.T) {
	b, _ := brokertest.Start(t, t.TempDir())
	l := New(b)
	defer l.sweep(true)
	b.Admit(func(party string) (authz.Caller, error) {
		return authz.Caller{Party: party}, l.Ensure(party, func(*nats.Conn) error { return nil })
	})
	client, err := nats.Connect(b.URL(), nats.Token("terminal"), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	link := l.Conn("terminal")
	for range 3 {
		l.sweep(false)
	}
	client.Close()
	for deadline := time.Now().Add(time.Minute); b.Clients("terminal") > 1 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if l.sweep(false); link.IsClosed() {
		t.Fatal("the link closed as soon as its party left")
	}
	if l.sweep(false); !link.IsClosed() || l.Conn("terminal") != nil {
		t.Fatal("the link stayed open")
	}
}

func TestNoLinkOpensAfterTheStop(t *testing.T) {
	b, _ := brokertest.Start(t, t.TempDir())
	l := New(b)
	l.sweep(true)
	err := l.Ensure("terminal", func(*nats.Conn) error {
		t.Error("the link was served")
		return nil
	})
	if err == nil || l.Conn("terminal") != nil {
		t.Errorf("got %v, and a link", err)
	}
}

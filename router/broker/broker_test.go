package broker_test

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
)

func TestAWriteIsRefusedOnceItsLeaseIsTakenAgain(t *testing.T) {
	t.Parallel()
	dir, ctx := t.TempDir(), t.Context()
	b, stop := brokertest.Start(t, dir)
	take := func(name string) broker.Progress[counter] {
		return broker.NewProgress[counter](must(must(b.OpenLeases(ctx)).Take(ctx, name)), "rows")
	}
	old, other := take("work"), take("other")
	if err := errors.Join(old.Save(ctx, "a.b", &counter{1}), old.Save(ctx, "gone", &counter{2}), old.Save(ctx, "gone", nil)); err != nil {
		t.Fatal(err)
	}
	successor := take("work")
	for _, err := range []error{old.Save(ctx, "a.b", &counter{9}), old.Save(ctx, "a.b", nil), old.Save(ctx, "new", &counter{9})} {
		if !errors.Is(err, broker.ErrLeaseLost) {
			t.Errorf("the old holder's write gave %v", err)
		}
	}
	if err := errors.Join(successor.Save(ctx, "c", &counter{3}), other.Save(ctx, "a.b", &counter{4})); err != nil {
		t.Fatal(err)
	}

	stop()
	b, _ = brokertest.Start(t, dir)
	if rows := must(take("work").Load(ctx)); len(rows) != 2 || rows["a.b"].N != 1 || rows["c"].N != 3 {
		t.Errorf("after a restart the rows are %v", rows)
	}
	if rows := must(take("unused").Load(ctx)); len(rows) != 0 {
		t.Errorf("a new lease has rows: %v", rows)
	}
}

func connect(t *testing.T, b *broker.Broker, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(b.URL(), append(options, nats.NoReconnect(), nats.Timeout(time.Minute))...)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

// admitByName takes a token such as "party/id" on trust.
func admitByName(token string) (authz.Caller, error) {
	party, id, ok := strings.Cut(token, "/")
	if !ok {
		return authz.Caller{}, errors.New("not a token")
	}
	return authz.Caller{Party: party, TokenID: id}, nil
}

func TestOnlyTheGateLetsAClientIn(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	if _, err := connect(t, b, nats.Token("terminal/1")); err == nil || errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("before there is a gate, a client must be cut off, not refused: %v", err)
	}
	b.Admit(admitByName)
	for _, option := range []nats.Option{nats.Token(""), nats.Token("wrong"), nats.UserInfo("ROUTER", ""), nats.UserInfo("ROUTER", "guess")} {
		if _, err := connect(t, b, option); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("got %v", err)
		}
	}
}

func TestConnectionsMadeTogetherKeepToThePartysLimit(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	defer must(b.Link("terminal")).Close()
	var clients sync.WaitGroup
	var atGate atomic.Int64
	all := make(chan struct{})
	b.Admit(func(token string) (authz.Caller, error) {
		if atGate.Add(1) == 32 {
			close(all)
		}
		<-all
		return admitByName(token)
	})
	admitted := make(chan struct{}, 32)
	for range 32 {
		clients.Go(func() {
			if _, err := connect(t, b, nats.Token("terminal/1")); err == nil {
				admitted <- struct{}{}
			}
		})
	}
	if clients.Wait(); len(admitted) != 4 {
		t.Errorf("%d connections for a limit of 4", len(admitted))
	}
}

func TestDisconnectEndsOnlyTheConnectionsOfOneToken(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	b.Admit(admitByName)
	link, closed := must(b.Link("terminal")), make(chan struct{})
	defer link.Close()
	must(connect(t, b, nats.Token("terminal/old"), nats.ClosedHandler(func(*nats.Conn) { close(closed) })))
	others := []*nats.Conn{link, must(connect(t, b, nats.Token("terminal/new"))), must(connect(t, b, nats.Token("forwarder/old")))}
	if err := b.Disconnect("terminal", func(id string) bool { return id != "new" }); err != nil {
		t.Fatal(err)
	}
	select {
	case <-closed:
	case <-time.After(time.Minute):
		t.Fatal("the connection stayed open")
	}
	for i, conn := range others {
		if err := conn.Flush(); err != nil || conn.Stats().Reconnects > 0 {
			t.Errorf("connection %d ended too: %v", i, err)
		}
	}
}

func TestATokenRevokedWhileItsClientConnectsIsRefused(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	var revoked atomic.Bool
	b.Admit(func(token string) (authz.Caller, error) {
		if revoked.Swap(true) {
			return authz.Caller{}, errors.New("revoked")
		}
		return admitByName(token)
	})
	if _, err := connect(t, b, nats.Token("terminal/1")); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("got %v", err)
	}
}

func TestAnAddressInUseIsAnError(t *testing.T) {
	t.Parallel()
	b, _ := brokertest.Start(t, t.TempDir())
	_, err := broker.Start(broker.Config{Dir: t.TempDir(), Listen: strings.TrimPrefix(b.URL(), "nats://"), Log: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), "listen") {
		t.Errorf("got %v", err)
	}
}

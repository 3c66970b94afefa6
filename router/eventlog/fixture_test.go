package eventlog

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
	"github.com/bdi-router/bdi-router/router/due/duetest"
	"github.com/bdi-router/bdi-router/subscriptions"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a log on a real broker, and its first partition.
type fixture struct {
	logged bytes.Buffer // read it once stopped

	*Partition
	t      *testing.T
	dir    string
	clock  duetest.Clock
	config Config
	stop   func()
}

func newFixture(t *testing.T, change ...func(*Config)) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir()}
	f.config = Config{
		Log: slog.New(slog.NewTextHandler(&f.logged, nil)), Now: f.clock.Now, Dir: filepath.Join(f.dir, "index"),
		Partitions: 1, Retention: 720 * time.Hour, Budget: 1 << 30, PartyBudget: 1 << 30,
		AuditRetention: time.Hour, AuditBudget: 1 << 20,
	}
	for _, apply := range change {
		apply(&f.config)
	}
	f.start()
	return f
}

func (f *fixture) start() {
	f.t.Helper()
	b, stopBroker := brokertest.Start(f.t, f.dir)
	f.config.Broker = b
	l, err := Open(f.t.Context(), f.config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(l.Close)
	f.Partition, f.stop = l.Partitions[1], func() {
		l.Close()
		stopBroker()
	}
}

func (f *fixture) restart() {
	f.t.Helper()
	f.stop()
	f.start()
}

// entry returns a record with a new id, which its owner publishes.
func entry(owner, channel string, ids ...string) *subscriptions.Entry {
	return &subscriptions.Entry{Record: notification.Record{
		ID: rand.Text(), Owner: owner, Publisher: owner, Channel: channel, ChannelID: owner + channel,
		Data: notification.Data{What: notification.What{EPCs: ids}},
	}}
}

func entries(n int) []*subscriptions.Entry {
	list := make([]*subscriptions.Entry, n)
	for i := range list {
		list[i] = entry("terminal", "container", "box")
	}
	return list
}

func again(e *subscriptions.Entry) *subscriptions.Entry {
	return &subscriptions.Entry{Record: e.Record}
}

func (f *fixture) append(list ...*subscriptions.Entry) (duplicate []bool) {
	f.t.Helper()
	duplicate, err := f.Append(f.t.Context(), list, false)
	if err != nil {
		f.t.Fatal(err)
	}
	return duplicate
}

// read returns the ids that a query gives.
func (f *fixture) read(q Query) (ids []string, reach Reach) {
	f.t.Helper()
	reach, err := f.Read(f.t.Context(), q, func(e *subscriptions.Entry) bool {
		ids = append(ids, e.ID)
		return true
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return ids, reach
}

func idsOf(list []*subscriptions.Entry) (ids []string) {
	for _, e := range list {
		ids = append(ids, e.ID)
	}
	return ids
}

func (f *fixture) files(pattern string) []string {
	f.t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.dir, pattern))
	if err != nil {
		f.t.Fatal(err)
	}
	return paths
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

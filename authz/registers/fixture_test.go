package registers_test

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/authz/ishare"
	"github.com/bdi-router/bdi-router/authz/ishare/isharetest"
	"github.com/bdi-router/bdi-router/authz/registers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	owner    = "EU.EORI.NL000000001"
	consumer = "did:ishare:EU.NL.NTRNL-10000002"
	channel  = "container.discharged"
)

type (
	object = isharetest.Object
	draft  = isharetest.Draft
	party  = isharetest.Party
)

var question = registers.Question{Owner: owner, Consumer: consumer, Channel: channel}

// fixture is Registers on a clock that stands still.
type fixture struct {
	*registers.Registers
	t      *testing.T
	config registers.Config
	clock  atomic.Int64

	association *isharetest.Association
	identity    *ishare.Identity // the consumer's

	mu     sync.Mutex
	failed []string
}

// prepare returns a fixture without any register; start it once it has one.
func prepare(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.clock.Store(time.Now().Truncate(time.Second).UnixNano())
	loopback := egress.New(egress.Config{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	f.config = registers.Config{
		Guard: loopback, OperatorsGuard: loopback,
		Spent: &ledger{rows: map[string]*registers.Spent{}}, Now: f.now,
		Failed: func(register, rule string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.failed = append(f.failed, register+": "+rule)
		},
	}
	if err := kong.ApplyDefaults(&f.config.Settings); err != nil {
		t.Fatal(err)
	}
	f.config.RegisterTimeout = time.Minute // for a busy machine
	return f
}

// associate starts a fixture whose Association Register knows the owner and the consumer.
func associate(t *testing.T, dialect isharetest.Dialect) *fixture {
	f := prepare(t)
	f.association = isharetest.StartAssociation(t, dialect)
	f.association.Configure(&f.config.Settings, f.now)
	f.association.Enrol(owner)
	f.identity = f.association.Enrol(consumer)
	return f.start()
}

// start makes new Registers from the fixture's config.
func (f *fixture) start() *fixture {
	f.t.Helper()
	started, err := registers.New(f.config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(started.Close)
	f.Registers = started
	return f
}

func (f *fixture) now() time.Time       { return time.Unix(0, f.clock.Load()) }
func (f *fixture) pass(d time.Duration) { f.clock.Add(int64(d)) }
func (f *fixture) facts() *wire.Facts   { return f.Facts(f.t.Context(), question) }

// afresh returns the facts once all that was remembered has expired.
func (f *fixture) afresh() *wire.Facts {
	f.pass(30 * time.Second)
	return f.facts()
}

// unavailable checks that a register has no entry, and why.
func (f *fixture) unavailable(facts *wire.Facts, register, why string) {
	f.t.Helper()
	answered := map[string]bool{wire.AssociationRegister: facts.Association != nil, wire.AuthorizationRegister: facts.Authorization != nil}
	if got := facts.Unavailable[register]; !strings.Contains(got, why) || answered[register] || facts.Lookups[register] != nil {
		f.t.Errorf("want %s unavailable with %q; got %q in %+v", register, why, got, facts)
	}
}

func inEachDialect(t *testing.T, test func(*testing.T, *fixture, isharetest.Dialect)) {
	for _, dialect := range isharetest.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			test(t, associate(t, dialect), dialect)
		})
	}
}

type ledger struct {
	mu   sync.Mutex
	rows map[string]*registers.Spent
}

func (l *ledger) Get(party string) *registers.Spent {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rows[party]
}

func (l *ledger) Update(_ context.Context, party string, change func(*registers.Spent) (*registers.Spent, error)) (*registers.Spent, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	after, err := change(l.rows[party])
	if err == nil {
		l.rows[party] = after
	}
	return after, err
}

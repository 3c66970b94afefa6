package operations_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/broker/brokertest"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/due/duetest"
	"github.com/bdi-router/bdi-router/router/operations"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	task  = operations.Task[string, int]
	order = operations.Order[string, int]
)

var anna, bert, carl, operator = authz.Caller{Party: "anna"}, authz.Caller{Party: "bert"}, authz.Caller{Party: "carl"}, authz.Caller{Party: "op", Operator: true}

// fixture has a kind for each trait. All do the work that their parameter names.
type fixture struct {
	node
	t             *testing.T
	dir           string
	clock         duetest.Clock
	broker        *broker.Broker
	stop, release func()

	gates   sync.Map // by object id or "": closed to let "wait" end
	deleted atomic.Bool
	room    atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir()}
	f.room.Store(1 << 40)
	f.start()
	return f
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// start starts a router of one node, which holds the work.
func (f *fixture) start() {
	b, stopBroker := brokertest.Start(f.t, f.dir)
	f.broker = b
	f.node = f.join()
	release := f.hold(f.node)
	f.stop = sync.OnceFunc(func() { release(); f.leave(); stopBroker() })
}

// node has the state in a memory of its own.
type node struct {
	*operations.Service
	kinds map[string]operations.Kind[string, int]
	leave func()
}

func (f *fixture) join() (n node) {
	state, err := f.broker.OpenState(f.t.Context())
	f.ok(err)
	queue := due.NewQueue(&f.clock)
	n.Service, err = operations.Open(f.t.Context(), operations.Config{
		Broker: f.broker, State: state, Due: queue, Log: slog.New(slog.DiscardHandler), Exists: func(operations.Object) bool { return !f.deleted.Load() },
		Workers: 2, MaxOpen: 3, Keep: time.Hour, FileBudget: 3 << 20, PartyFiles: 2 << 20, Room: f.room.Load,
	})
	f.ok(err)
	n.kinds = map[string]operations.Kind[string, int]{}
	for _, traits := range []operations.Traits{{Name: "plain"}, {Name: "resumes", Resumes: true}, {Name: "finishes", Finishes: true}, {Name: "routers", Routers: true}} {
		n.kinds[traits.Name] = operations.Register(n.Service, traits, f.work)
	}
	f.ok(state.Load())
	n.leave = f.background(func(ctx context.Context) { queue.Run(ctx); state.Close() })
	return n
}

// hold gives a node the work, until release is called.
func (f *fixture) hold(n node) (release func()) {
	f.ok(n.Recover(f.t.Context()))
	f.release = f.background(n.Run)
	return f.release
}

func (f *fixture) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) gate(name string) chan struct{} {
	gate, _ := f.gates.LoadOrStore(name, make(chan struct{}))
	return gate.(chan struct{})
}

func (f *fixture) work(ctx context.Context, t *task) error {
	switch t.Parameters {
	case "quick":
		return nil
	case "panic":
		panic("a secret")
	case "refuse":
		return problem.Conflict.New("not today")
	case "copy":
		return t.Result(ctx, "text/plain", writing(secrets))
	case "echo":
		upload, err := t.Upload(ctx)
		if err != nil {
			return err
		}
		return t.Result(ctx, "text/plain", func(out io.Writer) error { _, err := io.Copy(out, upload); return err })
	case "stall":
		return t.Result(ctx, "text/plain", func(out io.Writer) error {
			err := writing(secrets)(out)
			select {
			case <-f.gate("stall"):
			case <-ctx.Done():
			}
			return cmp.Or(err, ctx.Err())
		})
	case "away":
		if t.Checkpoint++; t.Checkpoint > 1 {
			return nil
		}
		return cmp.Or[error](t.Save(ctx), problem.Unavailable.New("no quorum"))
	case "count":
		t.Checkpoint++
		t.Progress.Done = int64(t.Checkpoint)
		if err := t.Save(ctx); err != nil {
			return err
		}
	}
	select {
	case <-f.gate(t.Parameters):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *fixture) submit(caller authz.Caller, kind string, o order) string {
	f.t.Helper()
	submitted, err := f.kinds[kind].Submit(f.t.Context(), caller, &o)
	f.ok(err)
	return submitted.ID
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("still waiting for %s: %+v", what, f.List(operator, wire.OperationQuery{}))
		}
	}
}

// await waits for a status; "" is that of an operation that is gone.
func (f *fixture) await(status wire.OperationStatus, ids ...string) (last wire.Operation) {
	f.t.Helper()
	for _, id := range ids {
		f.eventually(id+" to be "+string(status), func() bool {
			last, _ = f.Get(operator, id)
			return last.Status == status
		})
	}
	return last
}

func (f *fixture) log(id string) (entries []string) {
	log, err := f.Log(operator, id)
	f.ok(err)
	for _, e := range log.Items {
		entries = append(entries, e.Entry)
	}
	return entries
}

func TestPartiesShareTheWorkers(t *testing.T) {
	f := newFixture(t)
	first, second := f.submit(anna, "plain", order{Parameters: "1"}), f.submit(anna, "plain", order{Parameters: "2"})
	berts, carls := f.submit(bert, "plain", order{Parameters: "b"}), f.submit(carl, "plain", order{Parameters: "c"})
	f.await(wire.OperationSucceeded, f.submit(operator, "routers", order{Parameters: "quick"}))
	f.await(wire.OperationRunning, first, berts)
	f.await(wire.OperationNotStarted, second, carls)

	f.submit(anna, "plain", order{Parameters: "3"})
	if _, err := f.kinds["plain"].Submit(t.Context(), anna, &order{}); problem.KindOf(err) != problem.TooMany {
		t.Errorf("a fourth gave %v", err)
	}
	close(f.gate("b"))
	f.await(wire.OperationRunning, carls)
	f.await(wire.OperationNotStarted, second)
	close(f.gate("1"))
	f.await(wire.OperationRunning, second)
}

func TestAnExclusiveOperationRunsAloneAndLocks(t *testing.T) {
	f := newFixture(t)
	alone := order{Parameters: "alone", Timing: wire.Timing{Exclusive: true}}
	if _, err := f.kinds["plain"].Submit(t.Context(), anna, &alone); problem.KindOf(err) != problem.Forbidden {
		t.Errorf("a party's gave %v", err)
	}
	earlier, exclusive := f.submit(anna, "plain", order{Parameters: "earlier"}), f.submit(operator, "plain", alone)
	later := f.submit(bert, "plain", order{Parameters: "quick"})
	f.await(wire.OperationRunning, earlier)
	f.ok(f.Unlocked())
	close(f.gate("earlier"))
	f.await(wire.OperationRunning, exclusive)
	f.await(wire.OperationNotStarted, later)
	if p, _ := errors.AsType[*problem.Problem](f.Unlocked()); p == nil || p.Kind != problem.Unavailable || p.RetryAfter == 0 {
		t.Errorf("the lock is %+v", p)
	}
	f.stop() // no lock outlives its operation
	f.start()
	f.ok(f.Unlocked())
	f.await(wire.OperationFailed, exclusive)
	f.await(wire.OperationSucceeded, later)
}

func TestAfterAStopEachResumesOrFails(t *testing.T) {
	f := newFixture(t)
	resumes, fails := f.submit(anna, "resumes", order{Parameters: "count"}), f.submit(bert, "plain", order{Parameters: "wait"})
	f.await(wire.OperationRunning, fails)
	counted := func(n int64) {
		f.eventually("a checkpoint", func() bool { return f.await(wire.OperationRunning, resumes).Progress.Done == n })
	}
	counted(1)
	f.stop()
	f.start()
	counted(2)
	if log := f.log(resumes); !slices.Equal(log, []string{"Submitted by anna", "Started", "Interrupted, as the router stopped or moved the work", "Resumed"}) {
		t.Errorf("the log is %q", log)
	}
	if failed := f.await(wire.OperationFailed, fails); !strings.Contains(failed.Error, "the router stopped") || f.log(fails)[2] != "Failed: "+failed.Error {
		t.Errorf("the other is %+v, with %q", failed, f.log(fails))
	}

	stuck := f.submit(bert, "resumes", order{Parameters: "wait"})
	for range 6 {
		f.await(wire.OperationRunning, stuck)
		f.stop()
		f.start()
	}
	f.await(wire.OperationFailed, stuck)
}

func TestSleepingCancellingDeletingAndExpiring(t *testing.T) {
	f := newFixture(t)
	sleeper := order{Parameters: "wait", Timing: wire.Timing{StartAfter: f.clock.Now().Add(time.Hour)}}
	woken, deleted, cancelled := f.submit(anna, "plain", sleeper), f.submit(anna, "plain", sleeper), f.submit(anna, "plain", sleeper)
	f.await(wire.OperationSleeping, woken)
	f.ok(f.Delete(t.Context(), anna, deleted))
	_, err := f.Cancel(t.Context(), anna, cancelled)
	f.ok(err)
	f.await(wire.OperationCancelled, cancelled)

	f.clock.Move(61 * time.Minute)
	f.await(wire.OperationRunning, woken)
	f.await("", deleted, cancelled)
	if err := f.Delete(t.Context(), anna, woken); problem.KindOf(err) != problem.Conflict {
		t.Errorf("deleting one that runs gave %v", err)
	}
	if _, err := f.Cancel(t.Context(), bert, woken); problem.KindOf(err) != problem.NotFound {
		t.Errorf("a stranger's cancellation gave %v", err)
	}
	_, err = f.Cancel(t.Context(), operator, woken)
	f.ok(err)
	f.await(wire.OperationCancelled, woken)
}

func TestOnlyAProblemReachesTheLog(t *testing.T) {
	f := newFixture(t)
	for work, want := range map[string]string{"refuse": "not today", "panic": "the router failed; its log has the cause"} {
		if got := f.await(wire.OperationFailed, f.submit(anna, "plain", order{Parameters: work})).Error; got != want {
			t.Errorf("%s gave %q", work, got)
		}
	}
}

func TestOperationsGoWithTheirObject(t *testing.T) {
	f := newFixture(t)
	object := operations.Object{Type: "channel", ID: "anna/cargo", Ref: "1"}
	ended := f.submit(anna, "plain", order{Parameters: "copy", Object: object})
	running, finishing := f.submit(anna, "plain", order{Parameters: "wait", Object: object}), f.submit(bert, "finishes", order{Parameters: "finish", Object: object})
	other := f.submit(anna, "plain", order{Parameters: "quick"})
	f.await(wire.OperationRunning, running, finishing)
	f.deleted.Store(true)
	f.Deleted(object.Ref)
	f.await(wire.OperationSucceeded, other) // so the one before it has stopped
	f.await(wire.OperationRunning, finishing)
	close(f.gate("finish"))
	f.await("", ended, running, finishing)
	f.awaitFiles(0)
}

func TestListsAreSortedAndPaged(t *testing.T) {
	f := newFixture(t)
	long := f.submit(anna, "plain", order{Parameters: "long"})
	short := f.submit(bert, "resumes", order{Parameters: "quick"})
	f.await(wire.OperationSucceeded, short)
	close(f.gate("long"))
	f.await(wire.OperationSucceeded, long)
	ids := func(caller authz.Caller, q wire.OperationQuery) (ids []string) {
		for q.Limit = 1; ; {
			page := f.List(caller, q)
			for _, o := range page.Items {
				ids = append(ids, o.ID)
			}
			if q.After = wire.Bookmark(page.Next); page.Next == "" {
				return ids
			}
		}
	}
	for q, want := range map[wire.OperationQuery][]string{
		{}: {long, short}, {Order: "desc"}: {short, long}, {Sort: "lastActionDateTime"}: {short, long}, {Name: "resumes"}: {short}, {Status: wire.OperationRunning}: nil,
	} {
		if got := ids(operator, q); !slices.Equal(got, want) {
			t.Errorf("%+v gave %v, want %v", q, got, want)
		}
	}
	if got := ids(bert, wire.OperationQuery{}); !slices.Equal(got, []string{short}) {
		t.Errorf("a party sees %v", got)
	}
}

func TestWorkResumesOnceTheStoreIsBack(t *testing.T) {
	f := newFixture(t)
	f.await(wire.OperationSucceeded, f.submit(anna, "resumes", order{Parameters: "away"}))
	if failed := f.await(wire.OperationFailed, f.submit(anna, "plain", order{Parameters: "away"})); failed.Error != "no quorum" {
		t.Errorf("one that does not resume is %+v", failed)
	}
}

package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/natsapi"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/authz/oidc"
	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/router/approval"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/capture"
	"github.com/bdi-router/bdi-router/router/cluster/muster"
	"github.com/bdi-router/bdi-router/router/datadir"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/delivery/natspush"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/router/export"
	"github.com/bdi-router/bdi-router/router/feed"
	"github.com/bdi-router/bdi-router/router/links"
	"github.com/bdi-router/bdi-router/router/publish"
	"github.com/bdi-router/bdi-router/router/registry"
	"github.com/bdi-router/bdi-router/router/tail"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// maxNATSSubscriptions is for one connection of a party.
const maxNATSSubscriptions = 50_000

// wiring holds the parts while they are being put together.
type wiring struct {
	*Router
	api.Services
	monitors

	tls      *tls.Config
	listener net.Listener
	porch    *porch
	due      *due.Queue
	state    *broker.State
	eventLog *eventlog.Log
	guard    *egress.Guard
	signIns  []*oidc.Provider // to the console

	registers *registers.Registers // nil if none is configured

	// sinks opens the types of sink that parts of the router add.
	sinks map[wire.SinkType]func(*subscriptions.Subscription) sink.Sink

	card   muster.Card
	muster *muster.Muster // nil unless this is a node of a cluster

	// later holds the background work that every node does once the state is loaded.
	later    []func(context.Context)
	links    *links.Links
	pushes   natspush.Config
	leases   *broker.Leases
	webhooks webhook.Config
}

type step = func(context.Context) error

// assembly puts the parts together once the router listens, and sets none to work.
func (w *wiring) assembly() []step {
	return []step{
		w.startBroker, w.becomeMember, w.wireMonitoring, w.openStore, w.wirePublishing, w.wireRegisters, w.wireApproval, w.wireIdentity, w.wireSources,
		w.wireFederation, w.wireJobs, w.wireRules, w.wireBus, w.wireOperations, w.wireConsole,
	}
}

// launch is the assembly, and all that follows until the router answers.
func (w *wiring) launch() []step {
	return slices.Concat([]step{w.listen, w.openPorch}, w.assembly(), []step{
		w.watchSinks, w.wireDelivery, w.wireTable, w.loadState, w.joinNodes, w.settleRestore, w.startWork, w.takeDuties, w.openDoors, w.serveMetrics,
	})
}

func (r *Router) start(ctx context.Context, notice io.Writer, steps func(*wiring) []step) (err error) {
	joining := r.config.Clustered() && !datadir.Exists(r.config.Data)
	if joining {
		notice = io.Discard // its keys will be the cluster's
	}
	if r.dir, err = datadir.Open(r.config.Data, notice); err != nil {
		return err
	}
	unlock, err := r.dir.Lock()
	if err != nil {
		return err
	}
	r.onStop(unlock)
	if joining {
		if err := r.dir.BeginJoining(); err != nil {
			return err
		}
	}
	w := &wiring{Router: r, due: due.NewQueue(r.config.Clock), sinks: map[wire.SinkType]func(*subscriptions.Subscription) sink.Sink{}}
	for _, step := range steps(w) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *wiring) listen(ctx context.Context) (err error) {
	if w.tls, err = w.config.protection().TLS(); err != nil {
		return err
	}
	if w.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", w.config.Listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	w.onStop(func() { _ = w.listener.Close() }) // closed already if the server ran
	w.Address = w.listener.Addr()
	w.Router.URL = w.config.publicURL(w.Address.(*net.TCPAddr))
	return nil
}

func (w *wiring) startBroker(ctx context.Context) (err error) {
	c := w.config
	keys, err := c.EncryptionKeys()
	if err != nil {
		return err
	}
	nodes, err := w.meetNodes(ctx)
	if err != nil {
		return err
	}
	w.Broker, err = broker.Start(broker.Config{
		Dir: datadir.Store(w.dir.Path(), c.Clustered()), Cluster: nodes, Encryption: keys, Listen: c.NATSListen, TLS: w.tls, Log: c.Log,
		MaxPayload: int(c.MaxRequest), MaxBatch: max(c.MaxEvents, eventlog.MaxGroup),
		MaxConnections: c.PartyConnections, MaxSubscriptions: maxNATSSubscriptions,
	})
	if err != nil {
		return err
	}
	w.onStop(w.Broker.Stop)
	return nil
}

func (w *wiring) openStore(ctx context.Context) (err error) {
	c := w.config
	if w.state, err = w.Broker.OpenState(ctx); err != nil {
		return err
	}
	w.declareNode()
	w.eventLog, err = eventlog.Open(ctx, eventlog.Config{
		Broker: w.Broker, Node: w.Node, Log: c.Log, Now: w.due.Now, Dir: w.dir.Path("index"), Partitions: c.Partitions,
		Retention: c.Retention, Budget: int64(c.DiskBudget), PartyBudget: int64(c.PartyBytes), CursorSecret: w.dir.CursorSecret,
		AuditRetention: c.AuditRetention, AuditBudget: int64(c.AuditBudget), Committed: w.meter.Committed,
	})
	if err != nil {
		return err
	}
	w.onStop(w.eventLog.Close)
	w.leases, err = w.Broker.OpenLeases(ctx)
	return err
}

func (w *wiring) wirePublishing(context.Context) error {
	c, now := w.config, w.due.Now
	public, err := url.Parse(w.Router.URL)
	if err != nil {
		return err
	}
	w.Issuer, w.Keys, w.Rates = authz.NewIssuer(w.dir.RouterID, w.dir.Keys, now), w.dir.Keys, authz.NewRates(c.PartyRate)
	w.guard = egress.New(egress.Config{Allow: c.AllowSinks, Resolver: c.Resolver, Proxy: c.SinkProxy})
	w.webhooks = webhook.Config{
		Guard:   w.guard,
		Timeout: c.SinkTimeout, Origin: public.Hostname(), Handshake: c.Handshake, Now: now,
	}
	w.links = links.New(w.Broker)
	w.pushes = natspush.Config{Conn: w.links.Conn, Reach: w.links.Reach, Listening: w.Broker.Listening, Timeout: c.SinkTimeout}
	if c.Clustered() {
		w.pushes.Linked = w.Broker.Linked
	}
	w.sinks[wire.NATS] = w.pushes.Open
	w.sinks[wire.Webhook] = func(s *subscriptions.Subscription) sink.Sink {
		return w.webhooks.For(s.Consumer).Open(s.ID, s.Sink, s.Secrets)
	}
	w.Registry = registry.New(registry.Config{
		State: w.state, Log: c.Log, Now: now, URL: w.Router.URL,
		Partitions: c.Partitions, MaxDepth: c.MaxDepth, MaxChannels: c.PartyChannels,
	})
	var trace publish.Tracer
	if w.tracer != nil {
		trace = w.tracer.Publish
	}
	w.Publisher = publish.New(publish.Config{
		Registry: w.Registry, Log: w.eventLog, Rates: w.Rates, Now: now, Router: w.Issuer.ID(), IDSecret: w.dir.IDSecret,
		MaxEvents: c.MaxEvents, MaxIdentifiers: c.MaxIdentifiers, Approval: w.Duties.Approval, Trace: trace,
	})
	w.Capture = capture.New(w.state, w.Publisher, w.dir.IDSecret, now)
	w.Trail = audit.New(audit.Config{Publisher: w.Publisher, Router: w.Issuer.ID(), URL: w.Router.URL, Now: now, Log: c.Log, Share: w.eventLog.AuditShare})
	w.later = append(w.later, w.Trail.Run)
	return nil
}

func (w *wiring) wireApproval(context.Context) error {
	c := w.config
	w.Approval = approval.New(approval.Config{
		Registry: w.Registry, EventLog: w.eventLog, Issuer: w.Issuer, Broadcaster: w.Publisher, Trail: w.Trail,
		Registers: w.registers, RecheckEvery: c.RecheckEvery, OutageGrace: c.OutageGrace, Webhooks: w.webhooks,
		Duty: w.Duties.Approval, Due: w.due, Log: c.Log, GrantLife: c.GrantLife, KeepEnded: max(c.Retention, 24*time.Hour),
		OtherOwners: func() []string { return w.Bus.Owners() }, // the bus is wired later
		MaxPending:  c.PartyPending, MaxSubscriptions: c.PartySubscriptions,
	})
	w.Exporter = &export.Exporter{Registry: w.Registry, Log: w.eventLog, Issuer: w.Issuer, Now: w.due.Now, Retention: c.Retention}
	w.Duties.Approval.Do(w.Approval.Run)
	return nil
}

// loadState comes after every service has declared its tables.
func (w *wiring) loadState(context.Context) error {
	w.onStop(w.state.Close)
	return w.state.Load()
}

func (w *wiring) wireDelivery(context.Context) error {
	w.Delivery = delivery.NewService(w.Registry)
	w.Feed = &feed.Reader{Registry: w.Registry, Now: w.due.Now, Closing: w.closing}
	config := delivery.Config{
		Registry: w.Registry, Due: w.due, Log: w.config.Log, Reporter: w.Approval, Open: w.openSink,
		FirstRetry: w.config.FirstRetry, RetryFor: w.config.RetryFor,
	}
	for _, partition := range w.eventLog.Partitions {
		t := tail.New(partition, w.config.Log)
		t.Witness = w.ChannelRates
		w.Feed.Tails, w.later = append(w.Feed.Tails, t), append(w.later, t.Run)
		w.Delivery.Add(config, t, func(ctx context.Context) (*broker.Lease, error) {
			return w.leases.Take(ctx, "delivery"+strconv.Itoa(partition.Number))
		})
	}
	return nil
}

func (w *wiring) startWork(context.Context) error {
	w.run(w.links.Run)
	w.run(w.due.Run)
	for _, work := range w.later {
		w.run(work)
	}
	return nil
}

func (w *wiring) openSink(s *subscriptions.Subscription) sink.Sink { return w.sinks[s.Sink.Type](s) }

func (w *wiring) wireTable(context.Context) error {
	w.Services.URL, w.NATSURL, w.Log, w.Ready = w.Router.URL, w.Broker.URL(), w.config.Log, w.ready
	w.MaxRequest, w.MaxEvents, w.BehindProxy = int64(w.config.MaxRequest), w.config.MaxEvents, w.config.BehindProxy
	w.MaxWaits = w.config.PartyWaits
	w.API = api.New(w.Services)
	return nil
}

func (w *wiring) openDoors(context.Context) error {
	w.Broker.Admit(natsapi.New(natsapi.Config{Table: w.API, Links: w.links, CallTimeout: w.config.CallTimeout, MaxCalls: w.config.PartyCalls}).Admit)
	return w.openHTTP()
}

func (w *wiring) ready() error {
	select {
	case <-w.closing:
		return errors.New("the router is stopping")
	default:
		return errors.Join(w.state.Current(), w.Broker.Health())
	}
}

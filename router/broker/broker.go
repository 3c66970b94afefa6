// Package broker embeds the NATS server, and keeps the router's state in it.
//
// JetStream syncs every write before it answers. The streams live in an
// account that only the router's own connection can enter; each party has an
// account to itself, so no subject or reply reaches from one to another.
//
// In a cluster every stream has three replicas. Replication and consensus are
// JetStream's; this package only asks again while a leader is being elected.
package broker

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/descriptors"
)

const (
	routerAccount = "ROUTER"

	// MaxStored is the size of the largest message that JetStream can store,
	// less room for its headers.
	MaxStored = 31 << 20

	// Timeout is how long JetStream may take to answer.
	Timeout = 30 * time.Second

	handshakeTimeout = 10 * time.Second
)

// Config says where the broker stores and listens.
type Config struct {
	Dir    string
	Listen string
	TLS    *tls.Config // nil for plain TCP
	Log    *slog.Logger

	MaxPayload       int // bytes in a party's message
	MaxBatch         int // messages in one atomic commit
	MaxConnections   int // of one party
	MaxSubscriptions int // on one connection

	Encryption Encryption
	Cluster    *Cluster // nil for a router that runs alone

	offline bool // see Build
}

// Broker is a running NATS server and the router's connection to it.
type Broker struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream

	config   Config
	server   *server.Server
	password string   // of in-process connections
	accounts sync.Map // of *server.Account, by name
	gate     atomic.Pointer[Gate]
	entering Turns // by party, so that connections made together cannot pass its limit

	// The server answers a connection's fetches one by one. So each takes a
	// connection to itself, and holds up neither a commit nor another fetch.
	readers     [MaxFetches]*nats.Conn
	freeReaders chan *nats.Conn

	reached *reached
}

// Start returns once the server has recovered its streams and listens.
// It refuses parties until Admit is called.
func Start(config Config) (*Broker, error) {
	b := &Broker{config: config, password: rand.Text(), freeReaders: make(chan *nats.Conn, MaxFetches)}
	options, err := b.options()
	if err != nil {
		return nil, err
	}
	converting, err := config.Encryption.prepare(config.Dir, b.Clustered())
	if err != nil {
		return nil, err
	}
	if b.reached = newReached(config.Dir); !converting {
		if err := b.inspect(); err != nil {
			return nil, err
		}
	}
	if b.server, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	if err = b.start(); err == nil && converting {
		err = b.confirmKey()
	}
	if err != nil {
		b.Stop()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return b, nil
}

func (b *Broker) options() (*server.Options, error) {
	listen, err := net.ResolveTCPAddr("tcp", b.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("NATS listen address: %w", err)
	}
	if listen.Port == 0 {
		listen.Port = server.RANDOM_PORT
	}
	options := &server.Options{}
	// Only the configuration language can give an account JetStream before recovery starts.
	if err := options.ProcessConfigString("accounts {" + routerAccount + " {jetstream: enabled}}"); err != nil {
		return nil, err
	}
	options.Host, _, _ = net.SplitHostPort(b.config.Listen)
	options.Port = listen.Port
	options.TLSConfig = b.config.TLS
	// The defaults of two seconds turn clients away whenever the machine is busy.
	options.TLSTimeout, options.AuthTimeout = handshakeTimeout.Seconds(), handshakeTimeout.Seconds()
	options.NoSigs = true
	options.CustomClientAuthentication = doorkeeper{b}
	options.MaxConn = descriptors.NATS()
	options.MaxSubs = b.config.MaxSubscriptions
	options.MaxControlLine = 32 << 10 // a token travels in it
	// The HTTP listener passes WebSocket connections on to this one.
	options.Websocket = server.WebsocketOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoTLS: true, HandshakeTimeout: handshakeTimeout}

	payload := max(b.config.MaxPayload, MaxStored) + 1<<20
	options.MaxPayload = int32(payload)
	options.MaxPending = 4 * int64(payload)

	options.JetStream = true
	options.StoreDir = b.config.Dir
	options.SyncAlways = true
	options.JetStreamKey, options.JetStreamOldKey = b.config.Encryption.Key, b.config.Encryption.OldKey
	options.DisableJetStreamBanner = true
	// The log keeps its own budget, so that a full log leaves room for state.
	options.JetStreamMaxStore = math.MaxInt64 / 2
	options.JetStreamLimits.MaxBatchSize = b.config.MaxBatch
	options.JetStreamLimits.MaxBatchTimeout = Timeout
	options.StreamMaxBufferedMsgs = 4 * b.config.MaxBatch
	options.StreamMaxBufferedSize = 32 * int64(payload)
	if b.Clustered() {
		b.config.Cluster.configure(options)
	}
	if b.config.offline {
		options.DontListen, options.SyncAlways, options.Websocket = true, false, server.WebsocketOpts{}
	}
	return options, nil
}

func (b *Broker) start() error {
	log := &serverLog{log: b.config.Log.With("part", "nats")}
	b.server.SetLoggerV2(log, false, false, false)
	if b.Clustered() {
		b.server.SetAccountResolver(&laterAccounts{})
	}
	b.server.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		return errors.New(*fatal)
	}
	if !b.server.ReadyForConnections(Timeout) {
		return errors.New("the server did not become ready")
	}
	var err error
	if b.Conn, err = b.connect(routerAccount); err != nil {
		return err
	}
	for i := range b.readers {
		if b.readers[i], err = b.connect(routerAccount); err != nil {
			return err
		}
		b.freeReaders <- b.readers[i]
	}
	if b.JetStream, err = jetstream.New(b.Conn, jetstream.WithDefaultTimeout(Timeout)); err != nil || !b.Clustered() {
		return err
	}
	return b.lendCopies()
}

// connect opens an in-process connection in an account.
func (b *Broker) connect(account string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(b.server), nats.UserInfo(account, b.password),
		nats.NoEcho(), nats.SyncQueueLen(2*fetchMessages), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.Timeout(Timeout),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.config.Log.Warn("in-process NATS connection", "account", account, "error", err)
		}))
}

// Stop closes every connection and returns when the streams are closed.
func (b *Broker) Stop() {
	b.Conn.Close() // which a nil connection takes too
	for _, reader := range b.readers {
		reader.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
	b.reached.close()
}

// URL is where parties connect over TCP.
func (b *Broker) URL() string { return b.server.ClientURL() }

// WebSocket is the loopback address that takes WebSocket connections.
func (b *Broker) WebSocket() *url.URL {
	address, _ := url.Parse(b.server.WebsocketURL()) // the server formats it from a host and a port
	return &url.URL{Scheme: "http", Host: address.Host}
}

// Health returns what is wrong with the store, such as a failed write.
func (b *Broker) Health() error {
	if status := b.server.Healthz(nil); status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

package router

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/due"
	"github.com/bdi-router/bdi-router/router/serving"
)

// Config is everything that an operator can set. Each tagged field is a flag
// of serve, a variable and a key in the configuration file.
type Config struct {
	Data        string `default:"./bdi-data" placeholder:"DIR" help:"The data folder."`
	Listen      string `default:"127.0.0.1:8080" help:"Where to serve HTTP, and NATS over WebSocket."`
	NATSListen  string `name:"nats-listen" default:"127.0.0.1:4222" help:"Where to serve NATS over TCP."`
	PublicURL   string `name:"public-url" placeholder:"URL" help:"The router's URL as parties see it."`
	TLSCert     string `name:"tls-cert" placeholder:"FILE" help:"The certificate chain for HTTP and NATS, in PEM."`
	TLSKey      string `name:"tls-key" placeholder:"FILE" help:"Its private key, in PEM."`
	BehindProxy bool   `help:"A proxy provides TLS, so the router may listen beyond loopback without it."`

	AllowSinks   []netip.Prefix `group:"Delivery" placeholder:"CIDR" help:"Private ranges that sinks may be in, with plain http too."`
	SinkProxy    *url.URL       `group:"Delivery" placeholder:"URL" help:"An HTTP proxy through which to reach sinks."`
	Handshake    bool           `group:"Delivery" help:"Require webhooks to consent by the CloudEvents handshake."`
	SinkTimeout  time.Duration  `group:"Delivery" default:"15s" help:"How long a sink may take to answer."`
	FirstRetry   time.Duration  `group:"Delivery" default:"1s" help:"The wait before the first retry; later ones double."`
	RetryFor     time.Duration  `group:"Delivery" default:"72h" help:"How long to retry before a notification is a dead letter."`
	GrantLife    time.Duration  `group:"Delivery" default:"8760h" help:"How long a grant lasts unless its owner says otherwise."`
	RecheckEvery time.Duration  `group:"Registers" default:"5m" help:"How often the facts behind each grant are checked."`
	OutageGrace  time.Duration  `group:"Registers" default:"30m" help:"How long a grant runs on while a register is unavailable."`

	Retention      time.Duration `group:"Store" default:"720h" help:"How long notifications are kept."`
	DiskBudget     Bytes         `group:"Store" default:"50GiB" help:"The most that notifications may take on disk."`
	AuditRetention time.Duration `group:"Store" default:"9600h" help:"How long the audit trail is kept."`
	AuditBudget    Bytes         `group:"Store" default:"10GiB" help:"The most that the audit trail may take on disk."`
	Partitions     int           `group:"Store" default:"1" help:"Parts of the log, each with its own writer. The number can only grow."`

	MaxRequest     Bytes `group:"Limits" default:"32MiB" help:"The size of one request."`
	MaxEvents      int   `group:"Limits" default:"20000" help:"Events in one request."`
	MaxIdentifiers int   `group:"Limits" default:"100000" help:"Identifiers in one event."`
	MaxDepth       int   `group:"Limits" default:"16" help:"Levels in a channel's name."`

	PartyRate          int   `group:"Quotas of each party" default:"200000" help:"Calls or published events a second."`
	PartyBytes         Bytes `group:"Quotas of each party" default:"20GiB" help:"Stored notifications that it has published."`
	PartyChannels      int   `group:"Quotas of each party" default:"200000" help:"Channels that it owns."`
	PartyPending       int   `group:"Quotas of each party" default:"20000" help:"Requests of its that await a decision."`
	PartySubscriptions int   `group:"Quotas of each party" default:"50000" help:"Subscriptions, until they are removed."`
	PartyWaits         int   `group:"Quotas of each party" default:"2000" help:"Long polls and streams at once."`
	PartyConnections   int   `group:"Quotas of each party" default:"512" help:"NATS connections."`

	Cluster    `embed:"" group:"Cluster"`
	Identity   `embed:"" group:"Identity"`
	Console    `embed:"" group:"Identity"`
	Registers  `embed:"" group:"Registers"`
	Federation `embed:"" group:"Federation"`
	Jobs       `embed:"" group:"Jobs"`
	Rules      `embed:"" group:"Forwarding"`
	Operations `embed:"" group:"Operations"`
	Encryption `embed:"" group:"Store"`
	Bus        `embed:"" group:"Service bus"`
	Sources    `embed:"" group:"Sources"`
	Monitoring `embed:"" group:"Monitoring"`

	// A program that embeds the router may replace these.
	Version  string          `kong:"-"`
	Log      *slog.Logger    `kong:"-"`
	Clock    due.Clock       `kong:"-"`
	Resolver egress.Resolver `kong:"-"`
}

// Defaults returns the configuration of a serve without flags.
func Defaults() Config {
	var c Config
	if err := kong.ApplyDefaults(&c); err != nil {
		panic(err) // a default in a tag above is wrong
	}
	return c
}

// Bytes is a size, written as 512MiB or 20GB.
type Bytes int64

// UnmarshalText reads a size.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > 1<<60 {
		return fmt.Errorf("%q is not a size such as 32MiB", text)
	}
	*b = Bytes(n)
	return nil
}

// faults gathers what is wrong with the settings, so that all of it is told at once.
type faults []error

func (f *faults) refuse(wrong bool, message string) {
	if wrong {
		*f = append(*f, errors.New(message))
	}
}

// check refuses a configuration that is wrong or unsafe, naming the flag.
func (c *Config) check() error {
	var f faults
	for flag, value := range map[string]int64{
		"sink-timeout": int64(c.SinkTimeout), "first-retry": int64(c.FirstRetry), "retry-for": int64(c.RetryFor),
		"grant-life": int64(c.GrantLife), "disk-budget": int64(c.DiskBudget), "partitions": int64(c.Partitions),
		"max-request": int64(c.MaxRequest), "max-events": int64(c.MaxEvents), "max-identifiers": int64(c.MaxIdentifiers),
		"audit-budget": int64(c.AuditBudget), "recheck-every": int64(c.RecheckEvery), "outage-grace": int64(c.OutageGrace),
		"party-waits": int64(c.PartyWaits), "max-depth": int64(c.MaxDepth), "party-rate": int64(c.PartyRate), "party-bytes": int64(c.PartyBytes),
		"party-channels": int64(c.PartyChannels), "party-pending": int64(c.PartyPending),
		"party-subscriptions": int64(c.PartySubscriptions), "party-connections": int64(c.PartyConnections),
		"keep-done-jobs": int64(c.KeepDoneJobs), "party-jobs": int64(c.PartyJobs), "party-job-bytes": int64(c.PartyJobBytes),
		"party-callbacks": int64(c.PartyCallbacks), "party-rules": int64(c.PartyRules),
		"call-timeout": int64(c.CallTimeout), "party-calls": int64(c.PartyCalls), "party-services": int64(c.PartyServices),
		"operation-workers": int64(c.OperationWorkers), "operation-files": int64(c.OperationFiles), "keep-operations": int64(c.KeepOperations),
		"max-import": int64(c.MaxImport), "max-import-events": int64(c.MaxImportEvents),
		"party-operations": int64(c.PartyOperations), "party-files": int64(c.PartyFiles),
	} {
		f.refuse(value <= 0, "--"+flag+" must be more than zero")
	}
	f.refuse(min(c.Retention, c.AuditRetention) < time.Second, "--retention and --audit-retention must be at least 1s")
	f.refuse(c.ConsoleLife < time.Minute, "--console-life must be at least 1m")
	f.refuse(c.LoginLife < 10*time.Second, "--login-life must be at least 10s")
	f.refuse(c.PeerSilence < 4*time.Second, "--peer-silence must be at least 4s")
	// A token's expiry is rounded down to a whole second.
	f.refuse(c.SourceTokenLife < 2*time.Second || c.SourceTokenLife > time.Hour, "--source-token-life must be from 2s to 1h")
	f.refuse(c.Partitions > 128, "--partitions must be at most 128")
	f.refuse(c.MaxRequest > 1<<30, "--max-request must be at most 1GiB")
	f.refuse((c.TLSCert == "") != (c.TLSKey == ""), "give both --tls-cert and --tls-key")
	f.refuse(c.SinkProxy != nil && c.SinkProxy.Scheme != "http" && c.SinkProxy.Scheme != "https", "--sink-proxy must be an http or https URL")
	if c.PublicURL = strings.TrimRight(c.PublicURL, "/"); c.PublicURL != "" {
		u, err := url.Parse(c.PublicURL)
		f.refuse(err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || !utf8.ValidString(c.PublicURL),
			"--public-url must be an http or https URL, such as https://router.example")
	}
	return errors.Join(append(f, c.checkListen("listen", c.Listen), c.checkListen("nats-listen", c.NATSListen), c.checkMonitoring(), c.checkCluster())...)
}

func (c *Config) checkListen(flag, address string) error {
	_, err := c.protection().Check(flag, address)
	return err
}

func (c *Config) protection() serving.Protection {
	return serving.Protection{CertFile: c.TLSCert, KeyFile: c.TLSKey, BehindProxy: c.BehindProxy}
}

// publicURL is the one that was given, or else that of the listener.
func (c *Config) publicURL(listener *net.TCPAddr) string {
	if c.PublicURL != "" {
		return c.PublicURL
	}
	u := url.URL{Scheme: "http", Host: listener.String()}
	if listener.IP.IsUnspecified() {
		u.Host = net.JoinHostPort("localhost", strconv.Itoa(listener.Port))
	}
	if c.TLSCert != "" {
		u.Scheme = "https"
	}
	return u.String()
}

package telemetry

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/router/delivery"
	"github.com/bdi-router/bdi-router/router/eventlog"
)

// surveyTimeout is well within the ten seconds that Prometheus gives a scrape.
const surveyTimeout = 3 * time.Second

// Parts are those of a running router that are asked at each scrape.
type Parts struct {
	API *api.Table
	Log *eventlog.Log

	// CertificateExpires is zero if the router serves without TLS.
	CertificateExpires time.Time
}

// Describe implements prometheus.Collector. It names nothing, so that each
// metric is defined in one place: where it is collected.
func (Parts) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (p Parts) Collect(out chan<- prometheus.Metric) {
	for _, collect := range []func(scrape){p.process, p.calls, p.store, p.nodes, p.delivery, p.jobs, p.peers} {
		collect(out)
	}
}

// scrape takes the samples of one collection.
type scrape chan<- prometheus.Metric

// sample adds a value to a metric, under a value for each of its labels.
type sample func(value float64, labels ...string)

func (s scrape) metric(kind prometheus.ValueType, name, help string, labels []string) sample {
	desc := prometheus.NewDesc(prefix+name, help, labels, nil)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s <- metric
	}
}

func (s scrape) gauge(name, help string, labels ...string) sample {
	return s.metric(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) sample {
	return s.metric(prometheus.CounterValue, name, help, labels)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (p Parts) process(s scrape) {
	s.gauge("ready", "1 if the store is sound and the router is not stopping.")(oneIf(p.API.Ready() == nil))
	if !p.CertificateExpires.IsZero() {
		s.gauge("certificate_expiry_timestamp_seconds", "When the TLS certificate in use expires.")(float64(p.CertificateExpires.Unix()))
	}
}

func (p Parts) calls(s scrape) {
	calls := s.counter("calls_total", "Calls that have ended, over HTTP or NATS, by use case and status.", "call", "status")
	for _, u := range p.API.UseCases {
		for status, n := range u.Answers {
			calls(float64(n), u.Name, strconv.Itoa(status))
		}
	}
	publishes, counts := s.counter("publishes_total", "Publishes by parties and their rules, each of one or more events.", "result"), &p.API.Publisher.Counts
	publishes(float64(counts.Accepted.Load()), "accepted")
	publishes(float64(counts.Refused.Load()), "refused")
	publishes(float64(counts.Failed.Load()), "failed")
}

func (p Parts) store(s scrape) {
	stored := s.gauge("stored_bytes", "Bytes that count against a budget.", "log")
	budget := s.gauge("budget_bytes", "The most that a log may take.", "log")
	notifications, audit := p.Log.Usage()
	for log, usage := range map[string]eventlog.Usage{notificationsLog: notifications, auditLog: audit} {
		stored(float64(usage.Stored), log)
		budget(float64(usage.Budget), log)
	}
	s.gauge("disk_room_bytes", "Free bytes on the data folder's disk, less the reserve for the router's state.")(float64(p.Log.Room()))
}

func (p Parts) nodes(s scrape) {
	count := map[bool]float64{}
	for _, node := range p.API.Node.Nodes() {
		count[node.Alive]++
	}
	nodes := s.gauge("nodes", "The router's nodes, as this one sees them.", "state")
	nodes(count[true], "alive")
	nodes(count[false], "dead")
	s.gauge("current", "1 while this node is sure to have every change, and so delivers and answers.")(oneIf(p.API.Registry.Current() == nil))
	s.gauge("leases_held", "Duties that this node does.")(float64(p.API.Node.Held()))
}

var conditions = [...]string{delivery.Flowing: "flowing", delivery.Failing: "failing", delivery.Held: "held"}

func (p Parts) delivery(s scrape) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	survey, err := p.API.Delivery.Survey(ctx)
	if err != nil {
		s <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	all := s.gauge("push_subscriptions", "Subscriptions that push.", "condition")
	behind := s.gauge("subscriptions_behind", "Subscriptions with something to deliver.", "condition")
	lag := s.gauge("lag_seconds", "Age of the oldest notification that awaits delivery.", "condition")
	for condition, backlog := range survey.Backlogs {
		all(float64(backlog.Subscriptions), conditions[condition])
		behind(float64(backlog.Behind), conditions[condition])
		lag(backlog.Age.Seconds(), conditions[condition])
	}
	s.gauge("open_breakers", "Subscriptions whose breaker is open.")(float64(survey.OpenBreakers))
	s.gauge("dead_letters", "Dead letters that are kept.")(float64(survey.DeadLetters))
	s.counter("given_up_total", "Notifications that became dead letters.")(float64(survey.Buried))
	s.counter("retries_total", "Times that a notification failed and was set to be tried again.")(float64(survey.Retries))
}

func (p Parts) jobs(s scrape) {
	s.gauge("jobs", "Jobs that are kept, those that are done included.")(float64(p.API.Jobs.Kept()))
	firings, counts := s.counter("job_firings_total", "Tries at firing a job.", "result"), &p.API.Jobs.Counts
	firings(float64(counts.Published.Load()), "published")
	firings(float64(counts.Refused.Load()), "refused")
	firings(float64(counts.Delayed.Load()), "delayed")
	s.counter("job_lateness_seconds_total", "Time from due to fired, summed over the firings that were published.")(float64(counts.LateMicros.Load()) / 1e6)
}

func (p Parts) peers(s scrape) {
	up := s.gauge("peer_up", "0 if the last poll for a peer's decisions failed.", "peer")
	silence := s.gauge("peer_silence_seconds", "Time since a peer was heard.", "peer")
	for _, contact := range p.API.Federation.Contacts() {
		up(oneIf(!contact.Failing), contact.Peer)
		silence(contact.Silence.Seconds(), contact.Peer)
	}
}

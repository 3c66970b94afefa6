package router

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/netutil"

	"github.com/bdi-router/bdi-router/api/telemetry"
	"github.com/bdi-router/bdi-router/router/serving"
)

// maxScrapers is the number of connections to the metrics at once.
const maxScrapers = 32

// Monitoring holds the settings for metrics and traces.
type Monitoring struct {
	MetricsListen string   `placeholder:"ADDRESS" help:"Where to serve Prometheus metrics and profiles, which need no token. Off unless given."`
	OTLPEndpoint  string   `name:"otlp-endpoint" placeholder:"URL" help:"An OpenTelemetry collector that takes spans by OTLP/HTTP, such as http://127.0.0.1:4318."`
	OTLPHeaders   []string `name:"otlp-header" sep:"none" placeholder:"NAME=VALUE" help:"A header for that collector. Repeat for more."`
	TraceShare    float64  `default:"0.01" help:"The share of publishes without a traceparent that begin a trace."`
}

// checkMonitoring quotes neither URL nor header, which may hold a secret.
func (c *Config) checkMonitoring() error {
	var f faults
	if c.MetricsListen != "" {
		f = append(f, c.checkListen("metrics-listen", c.MetricsListen))
	}
	if c.OTLPEndpoint != "" {
		u, err := url.Parse(c.OTLPEndpoint)
		f.refuse(err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(c.OTLPEndpoint, "?#") || strings.HasSuffix(u.Path, "/v1/traces"),
			"--otlp-endpoint must be an http or https URL without /v1/traces, such as http://127.0.0.1:4318")
	}
	for _, header := range c.OTLPHeaders {
		name, value, both := strings.Cut(header, "=")
		f.refuse(!both || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value), "--otlp-header must be NAME=VALUE, and valid in HTTP")
	}
	within := c.TraceShare >= 0 && c.TraceShare <= 1 // which NaN is not
	f.refuse(!within, "--trace-share must be from 0 to 1")
	return errors.Join(f...)
}

// monitors are what the other parts report to.
type monitors struct {
	meter   *telemetry.Meter
	tracer  *telemetry.Tracer // nil without a collector
	scrapes net.Listener      // nil unless metrics are served
}

// wireMonitoring runs before the store is opened.
func (w *wiring) wireMonitoring(ctx context.Context) (err error) {
	c := w.config
	w.meter = telemetry.NewMeter()
	if c.OTLPEndpoint != "" {
		headers := map[string]string{}
		for _, header := range c.OTLPHeaders {
			name, value, _ := strings.Cut(header, "=")
			headers[name] = value
		}
		instance := w.dir.RouterID
		if c.Clustered() {
			instance += "/" + c.Node
		}
		w.tracer = telemetry.NewTracer(telemetry.TraceConfig{
			URL: c.OTLPEndpoint, Headers: headers, Client: c.OperatorsGuard().HTTPClient(),
			Share: c.TraceShare, Instance: instance, Log: c.Log,
		})
		w.onStop(w.tracer.Close)
	}
	if c.MetricsListen == "" {
		return nil
	}
	if w.scrapes, err = new(net.ListenConfig).Listen(ctx, "tcp", c.MetricsListen); err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	w.onStop(func() { _ = w.scrapes.Close() }) // closed already if the server ran
	w.MetricsAddress = w.scrapes.Addr()
	return nil
}

// watchSinks runs once every part has added its type of sink.
func (w *wiring) watchSinks(context.Context) error {
	for kind, open := range w.sinks {
		if w.tracer != nil {
			open = w.tracer.Trace(kind, open)
		}
		w.sinks[kind] = w.meter.Count(kind, open)
	}
	return nil
}

// serveMetrics runs once the doors are open.
func (w *wiring) serveMetrics(context.Context) error {
	if w.scrapes == nil {
		return nil
	}
	parts, listener := telemetry.Parts{API: w.API, Log: w.eventLog}, netutil.LimitListener(w.scrapes, maxScrapers)
	if w.tls != nil {
		parts.CertificateExpires, listener = w.tls.Certificates[0].Leaf.NotAfter, tls.NewListener(listener, w.tls)
	}
	server := &http.Server{
		Handler: w.meter.Handler(parts, w.config.Log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(w.config.Log.Handler(), slog.LevelDebug),
	}
	w.config.Log.Info("serving metrics", "listen", w.MetricsAddress.String())
	w.runPart(func(ctx context.Context) error { return serving.Until(ctx, server, listener, 0) })
	return nil
}

package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	serviceName = "bdi-router"
	traceHeader = "traceparent"

	exportEvery = time.Second
	maxWaiting  = 8192 // spans; more are dropped
	flushFor    = 2 * time.Second
)

// TraceConfig sets up a tracer.
type TraceConfig struct {
	URL     string // of the collector, without /v1/traces
	Headers map[string]string
	Client  *http.Client

	// Share is of the publishes without a traceparent: so many begin a trace.
	Share float64

	Instance string // tells this process from the router's other nodes, and from other routers
	Log      *slog.Logger
}

// Tracer makes spans and sends them to a collector.
type Tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
}

// NewTracer returns a tracer that sends in the background until Close.
func NewTracer(config TraceConfig) *Tracer {
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(&exporter{config: config}, sdk.WithBatchTimeout(exportEvery), sdk.WithMaxQueueSize(maxWaiting)),
		sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(config.Share))),
		sdk.WithResource(resource.NewSchemaless(attribute.String("service.name", serviceName), attribute.String("service.instance.id", config.Instance))),
	)
	return &Tracer{provider, provider.Tracer(serviceName)}
}

// Close sends the spans that wait, if the collector is quick.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushFor)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // only the time can run out, and spans may be lost
}

func under(traceParent string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceHeader: traceParent})
}

// Publish is a publish.Tracer. A publish that is not sampled keeps the caller's traceparent.
func (t *Tracer) Publish(parent string) (traceParent string, end func(events int, err error)) {
	ctx, span := t.spans.Start(under(parent), "publish", trace.WithSpanKind(trace.SpanKindServer))
	if !span.IsRecording() {
		return parent, func(int, error) {}
	}
	own := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, own)
	return own[traceHeader], func(events int, err error) {
		span.SetAttributes(attribute.Int("bdi.events", events))
		if err != nil { // its text may quote an event
			span.SetAttributes(attribute.Int("bdi.status", int(problem.KindOf(err))))
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// Trace returns an opener whose sinks make a span of each attempt.
func (t *Tracer) Trace(kind wire.SinkType, open Opener) Opener {
	return func(s *subscriptions.Subscription) sink.Sink { return tracedSink{open(s), t.spans, kind} }
}

type tracedSink struct {
	sink.Sink
	spans trace.Tracer
	kind  wire.SinkType
}

// Send adds a span under each publish that the batch is from. An attempt that
// found nobody or no room is none: that is asked several times a second.
func (s tracedSink) Send(batch []*subscriptions.View) sink.Outcome {
	began := time.Now()
	outcome := s.Sink.Send(batch)
	if outcome.Result == sink.Absent || outcome.Result == sink.Crowded {
		return outcome
	}
	seen := map[string]bool{"": true}
	for _, view := range batch {
		if parent := view.TraceParent(); !seen[parent] {
			seen[parent] = true
			s.record(under(parent), began, len(batch), outcome.Result)
		}
	}
	return outcome
}

func (s tracedSink) record(parent context.Context, began time.Time, size int, result sink.Result) {
	if !trace.SpanContextFromContext(parent).IsSampled() {
		return
	}
	_, span := s.spans.Start(parent, "deliver", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(began), trace.WithAttributes(
		attribute.String("bdi.sink", string(s.kind)), attribute.String("bdi.result", results[result]), attribute.Int("bdi.batch", size)))
	if result != sink.Delivered {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

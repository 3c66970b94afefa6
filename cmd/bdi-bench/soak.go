package main

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

const soakMethod = `20 minutes of 200 events a second, each to 3 webhooks, with a retention of a twentieth of that time. Twice a second ` +
	`there come and go a subscription, one with a dead sink, a NATS client, a long poll on a new connection, and a job. ` +
	`The router's metrics are read 200 times, and a figure is level if its median in the last quarter is at most 1.1 times that ` +
	`in the second. It runs once, and only if it is named.`

const (
	soakName       = "soak"
	soakSamples    = 200
	churnPerSecond = 2
	levelWithin    = 1.1
)

// gauge is one of the router's metrics that must stay level.
type gauge struct {
	name, metric string
	unit         unit
	per          float64
}

var gauges = []gauge{
	{"RSS", "process_resident_memory_bytes", megabytes, 1e6},
	// It follows what is live, without the saw-tooth of the heap in use.
	{"heap goal", "go_memstats_next_gc_bytes", megabytes, 1e6},
	{"goroutines", "go_goroutines", pieces, 1},
	{"descriptors", "process_open_fds", pieces, 1},
}

func soak(ctx context.Context, r *run) error {
	lasting := time.Duration(r.scaled(1200_000)) * time.Millisecond
	retention := max(lasting/20, 5*time.Second).String()
	r = r.with("--retention", retention, "--audit-retention", retention, "--metrics-listen", "127.0.0.1:0")
	return r.onRouter(ctx, func(g *rig) error {
		sinks, err := g.granted(ctx, 3, asItIs)
		if err != nil {
			return err
		}
		dead, err := g.deadSinks()
		if err != nil {
			return err
		}
		churn := churn{g, min(lasting/10, 20*time.Second), dead}
		var samples map[gauge][]float64
		arrived, err := g.feed(sinks.oweAll).steadily(ctx, sinks.tally, func(ctx context.Context) error {
			return during(ctx, churnPerSecond, func(n int) error { return churn.round(ctx, n) }, func(ctx context.Context) (err error) {
				samples, err = g.sample(ctx, lasting)
				return err
			})
		})
		if err != nil {
			return err
		}
		r.recordTime("publish to sink, p99", arrived.percentile(99), nil)
		for _, of := range gauges {
			const quarter = soakSamples / 4
			early, late := median(samples[of][quarter:2*quarter]), median(samples[of][3*quarter:])
			r.record(of.name+", second quarter", early, of.unit, nil)
			r.record(of.name+", last quarter", late, of.unit, nil)
			r.record(of.name+", growth", late/early, times, atMost(levelWithin))
		}
		return nil
	})
}

// sample reads the gauges at even steps over a while.
func (g *rig) sample(ctx context.Context, over time.Duration) (map[gauge][]float64, error) {
	samples, start := map[gauge][]float64{}, time.Now()
	for n := range time.Duration(soakSamples) {
		if err := sleep(ctx, time.Until(start.Add(n*over/soakSamples))); err != nil {
			return nil, err
		}
		status, page, err := fasthttp.GetTimeout(nil, "http://"+g.server.metrics+"/metrics", callTimeout)
		if err != nil {
			return nil, fmt.Errorf("read the metrics: %w", err)
		}
		for _, of := range gauges {
			found := regexp.MustCompile(`\n` + of.metric + ` (\S+)`).FindSubmatch(page)
			if status != http.StatusOK || found == nil {
				return nil, fmt.Errorf("the metrics, with status %d, lack %s", status, of.metric)
			}
			value, err := strconv.ParseFloat(string(found[1]), 64)
			if err != nil {
				return nil, err
			}
			samples[of] = append(samples[of], value/of.per)
		}
	}
	return samples, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
)

const jobsMethod = `100,000 jobs wait for next year, half of them on a schedule. The router's processor time is read over 130 s, ` +
	`which spans one of Go's periodic collections. Then 500 more fall due, 20 ms apart, and then 10,000 at one instant. ` +
	`A firing is timed from its due time until a long poll on _jobs has it, and every job must fire once.`

func jobs(ctx context.Context, r *run) error {
	return r.onRouter(ctx, func(g *rig) error {
		waiting, nextYear, began := r.upTo(100_000), time.Now().AddDate(1, 0, 0), time.Now()
		err := g.createJobs(ctx, "waiting", waiting, func(n int, job *wire.JobTerms) {
			if job.DueDate = nextYear; n%2 == 1 {
				job.Cron = fmt.Sprintf("%d 6 1 %d *", n%60, (nextYear.Month()+10)%12+1)
			}
		})
		if err != nil {
			return err
		}
		each := time.Since(began) / time.Duration(waiting)
		r.record("jobs created", float64(time.Second)/float64(each), changesPerSecond, nil)
		if err := g.recordIdleLoad(ctx, time.Duration(r.upTo(130_000))*time.Millisecond); err != nil {
			return err
		}
		single, err := g.fireJobs(ctx, "single", r.upTo(500), 20*time.Millisecond, each)
		if err != nil {
			return err
		}
		r.recordTime("due time to reader, p50", single.percentile(50), nil)
		r.recordTime("due time to reader, p99", single.percentile(99), atMost(50))
		burst, err := g.fireJobs(ctx, "burst", r.upTo(10_000), 0, each)
		if err != nil {
			return err
		}
		r.recordTime("the last of the burst", burst.percentile(100), atMost(2000))
		return g.recordRSS("RSS", nil)
	})
}

func (g *rig) createJobs(ctx context.Context, kind string, count int, when func(n int, job *wire.JobTerms)) error {
	return parallel(ctx, subscribers, count, func(n int) error {
		id := kind + "-" + strconv.Itoa(n)
		job := wire.JobTerms{ID: id, Name: id, CallbackPath: "api/orders/remind", Content: jsontext.Value(`"order ` + strconv.Itoa(n) + `"`)}
		when(n, &job)
		return g.owner.post("/v1/jobs", job, nil)
	})
}

// fireJobs creates jobs that fall due some time apart, given how long creating
// each takes, and returns how late they were read.
func (g *rig) fireJobs(ctx context.Context, kind string, count int, apart, each time.Duration) (a arrivals, err error) {
	const channel = "_jobs"
	first := time.Now().Add(3*each*time.Duration(count) + 2*time.Second)
	after := time.Now().UTC().Format(time.RFC3339Nano)
	if err := g.createJobs(ctx, kind, count, func(n int, job *wire.JobTerms) { job.DueDate = first.Add(time.Duration(n) * apart) }); err != nil {
		return a, err
	}
	if time.Now().After(first) {
		return a, errors.New("the jobs were due before they were all created; the machine is too busy")
	}
	firings := g.tally(1, `"subject":"`)
	for n := range count {
		firings.oweAll(n, kind+"-"+strconv.Itoa(n), first.Add(time.Duration(n)*apart))
	}
	for heard := first; firings.arrived.Load() < int64(count) && time.Since(heard) < firings.patience && ctx.Err() == nil; {
		var page wire.Notifications[jsontext.Value]
		if err := g.owner.call(http.MethodGet, channelPath(channel)+"/notifications?limit=1000&wait=1&after="+after, jsonType, nil, &page); err != nil {
			return a, err
		}
		for _, item := range page.Items {
			firings.receive(0, item)
			heard = time.Now()
		}
		after = page.Next
	}
	return firings.since(ctx, first)
}

// recordIdleLoad records the router's share of one core over a while.
func (g *rig) recordIdleLoad(ctx context.Context, over time.Duration) error {
	before, err := g.server.processorTime()
	if err := errors.Join(err, sleep(ctx, over)); err != nil {
		return err
	}
	after, err := g.server.processorTime()
	if err == nil {
		g.record("of a core, while idle", 100*float64(after-before)/float64(over), percent, atMost(1))
	}
	return err
}

package delivery

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/router/eventlog"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// Condition says what a subscription's backlog, if it has one, waits for.
type Condition int

// The conditions of a subscription that pushes.
const (
	Flowing Condition = iota // the router, or the pace of a sink that works
	Failing                  // a sink that fails, is absent or has asked to wait
	Held                     // the end of a pause or a suspension
	conditions
)

// Backlog is of all the subscriptions in one condition.
type Backlog struct {
	Subscriptions int
	Behind        int           // those with something to deliver
	Age           time.Duration // since the oldest that waits was stored
}

// counts outlast a dispatcher.
type counts struct{ retries, buried atomic.Uint64 }

// Survey is how all pushes from this node fare.
type Survey struct {
	Backlogs     [conditions]Backlog
	OpenBreakers int
	DeadLetters  int

	// Since the start: notifications that were set to be tried again, and those given up.
	Retries, Buried uint64
}

// Survey looks at each courier in memory, and reads one entry of the log for
// each partition and condition. It does not count backlogs, which takes a scan.
func (s *Service) Survey(ctx context.Context) (survey Survey, err error) {
	survey.Retries, survey.Buried = s.counts.retries.Load(), s.counts.buried.Load()
	for _, h := range s.holders {
		if d := h.dispatcher.Load(); d != nil && err == nil {
			err = d.survey(ctx, &survey)
		}
	}
	return survey, err
}

// nothingWaits stands for the sequence of the oldest entry in an empty backlog.
const nothingWaits = math.MaxUint64

func (d *Dispatcher) survey(ctx context.Context, s *Survey) error {
	d.mu.Lock()
	couriers := slices.Collect(maps.Values(d.couriers))
	d.mu.Unlock()
	now, oldest := d.config.Due.Now(), map[Condition]uint64{}
	for _, c := range couriers {
		condition, seq := c.addTo(s, now)
		if known, ok := oldest[condition]; seq != nothingWaits && (!ok || seq < known) {
			oldest[condition] = seq
		}
	}
	for condition, seq := range oldest {
		backlog := &s.Backlogs[condition]
		_, err := d.partition.Read(ctx, eventlog.Query{After: seq - 1, Until: d.partition.End()}, func(e *subscriptions.Entry) bool {
			backlog.Age = max(backlog.Age, now.Sub(e.Stored))
			return false
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addTo counts the courier in a survey, and returns its condition and the
// sequence at which its backlog begins.
func (c *courier) addTo(s *Survey, now time.Time) (condition Condition, oldest uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.dead) > 0 && c.dead[0].Seq <= c.partition.Start() {
		c.pruneDead()
	}
	if s.DeadLetters += len(c.dead); c.breakerOpen() {
		s.OpenBreakers++
	}
	oldest = nothingWaits
	if len(c.offered) > 0 {
		oldest = c.offered[0].Seq
	} else if c.behind() && c.read < c.partition.End() {
		oldest = c.read + 1
	}
	retrying := false
	for _, l := range c.lanes {
		oldest, retrying = min(oldest, l.first.Seq), retrying || l.first.Attempts > 0
	}
	switch {
	case !c.access.Flowing(now):
		condition = Held
	case retrying || c.gone || c.breakerOpen() || now.Before(c.holdUntil.Add(absentPoll)):
		condition = Failing
	}
	if s.Backlogs[condition].Subscriptions++; oldest != nothingWaits {
		s.Backlogs[condition].Behind++
	}
	return condition, oldest
}

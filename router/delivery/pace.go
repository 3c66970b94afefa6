package delivery

import (
	"cmp"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	defaultConcurrency = 64

	// A sink earns its concurrency by answering, so a dead one ties up little.
	firstWindow = 4

	// Strikes open the breaker: one for an error on a first attempt, more for no answer.
	strikesToOpen      = 20
	strikesUnreachable = 4

	maxProbeWait   = 30 * time.Second
	maxRetryAfter  = 24 * time.Hour
	maxBackoff     = time.Hour
	maxDownBackoff = 10 * time.Minute // for a sink that gave no answer
	absentPoll     = 250 * time.Millisecond
)

// pace decides when a courier's next attempt may start.
type pace struct {
	busy, window int
	tempo        tempo
	limiter      *rate.Limiter
	strikes      int

	// While the breaker is open, attempts go one by one through a gate for each
	// kind of lane, so that a few bad notifications do not delay new ones.
	gates [2]gate

	holdUntil time.Time
	holdCause string
	gone      bool // the sink answered 410, and the suspension is on its way

	alarmAt time.Time
}

type gate struct {
	opens time.Time
	wait  time.Duration
}

// setPace starts afresh with a sink.
func (c *courier) setPace() {
	c.pace = pace{busy: c.busy, window: min(firstWindow, c.concurrency())}
	if limit := c.access.Sink.RateLimit; limit > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(limit), max(1, int(limit/50)))
	}
}

func (c *courier) concurrency() int {
	if to := &c.access.Sink; to.Concurrency != 0 || to.Type != wire.Webhook {
		return cmp.Or(to.Concurrency, defaultConcurrency)
	}
	return min(c.tempo.connections(), defaultConcurrency)
}

func (p *pace) breakerOpen() bool { return p.strikes >= strikesToOpen }

// admit returns the kind of ready lane that an attempt may take now. If the
// attempt must wait for a time, it sets the alarm.
func (c *courier) admit(now time.Time) (kind int, ok bool) {
	if c.gone || c.busy >= c.window || c.breakerOpen() && c.busy > 0 {
		return 0, false
	}
	for _, kind := range [...]int{retried, fresh} {
		if len(c.ready[kind]) == 0 {
			continue
		}
		if opens := later(c.holdUntil, c.gates[kind].opens); now.Before(opens) {
			c.wakeAt(opens)
			continue
		}
		if !c.takeTurn() {
			return 0, false
		}
		if c.limiter != nil && !c.limiter.AllowN(now, 1) {
			c.wakeAt(now.Add(time.Duration((1 - c.limiter.TokensAt(now)) / float64(c.limiter.Limit()) * float64(time.Second))))
			return 0, false
		}
		return kind, true
	}
	return 0, false
}

// wakeAt has the courier advance at a time, unless it will sooner.
func (c *courier) wakeAt(at time.Time) {
	if c.alarmAt.IsZero() || at.Before(c.alarmAt) {
		c.alarmAt = at
		c.alarm.Set(at)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// learn adjusts the pace to the outcome of an attempt on a kind of lane.
func (c *courier) learn(outcome sink.Outcome, kind int, now time.Time) {
	switch outcome.Result {
	case sink.Delivered, sink.Rejected, sink.Refused:
		if c.breakerOpen() {
			c.retryNow()
		}
		c.strikes, c.gates, c.window = 0, [2]gate{}, min(c.window+1, c.concurrency())
	case sink.Unreachable:
		c.strikes, c.window = c.strikes+strikesUnreachable, max(c.window/2, min(firstWindow, c.concurrency()))
	case sink.Failed:
		if kind == fresh {
			c.strikes++
		}
	case sink.Gone:
		if !c.gone {
			c.report(subscriptions.Suspended, outcome.Cause+"; resume the subscription when the sink is back")
		}
		c.gone = true
	case sink.Crowded:
		c.window = max(1, c.busy)
		return
	case sink.Absent:
		c.hold(now.Add(cmp.Or(outcome.RetryAfter, absentPoll)), outcome.Cause)
		return
	}
	if outcome.RetryAfter > 0 {
		c.hold(now.Add(min(outcome.RetryAfter, maxRetryAfter)), "the sink asked to wait: "+outcome.Cause)
	}
	if !c.breakerOpen() {
		return
	}
	c.noteFailing(outcome.Cause)
	c.shed()
	for k := kind; k <= retried; k++ {
		// Attempts that were under way together count as one probe.
		if g := &c.gates[k]; !now.Before(g.opens) {
			g.wait = min(max(2*g.wait, min(c.config.FirstRetry, time.Second)), maxProbeWait, c.config.RetryFor/10)
			g.opens = now.Add(g.wait)
		}
	}
}

func (c *courier) hold(until time.Time, cause string) {
	if until.After(c.holdUntil) {
		c.holdUntil, c.holdCause = until, cause
	}
}

// backoff is the wait after an item's n-th failure: doubling, and spread by a quarter either way.
func (c *courier) backoff(n int, result sink.Result) time.Duration {
	limit := maxBackoff
	if result == sink.Unreachable {
		limit = maxDownBackoff
	}
	wait := c.config.FirstRetry
	for ; n > 1 && wait < limit; n-- {
		wait = min(2*wait, limit)
	}
	return time.Duration(float64(wait) * (0.75 + rand.Float64()/2))
}

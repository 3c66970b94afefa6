package webhook

import (
	"context"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
)

// Consent makes the CloudEvents handshake with a sink, if the operator requires
// it. It returns a problem unless the sink agrees to hear from this router.
func (c Config) Consent(ctx context.Context, s wire.Sink) error {
	if !c.Handshake {
		return nil
	}
	c = c.withDefaults()
	e, err := newEndpoint(ctx, c, s)
	if err != nil {
		return err
	}
	defer e.pool.close()
	defer context.AfterFunc(ctx, e.pool.abort)()
	if _, err := e.obtainConsent(time.Now().Add(c.Timeout)); err != nil {
		return problem.In("sink.url", "%s; this router needs the sink to answer OPTIONS with WebHook-Allowed-Origin: %s",
			outcomeOf(err).Cause, c.Origin)
	}
	return nil
}

// awaitTurn returns once the sink has consented and its allowed rate has room.
// It waits for room only briefly, to leave the request most of its time. A
// longer wait goes back to the caller, and costs no attempt.
func (e *endpoint) awaitTurn(deadline time.Time) error {
	allowed, err := e.obtainConsent(deadline)
	if err != nil || allowed.Limit() == rate.Inf {
		return err
	}
	ctx, cancel := context.WithTimeout(e.life, time.Until(deadline)/4)
	defer cancel()
	if allowed.Wait(ctx) != nil {
		wait := time.Duration((1 - allowed.Tokens()) / float64(allowed.Limit()) * float64(time.Second))
		return &failure{Result: sink.Absent, Cause: "the sink's WebHook-Allowed-Rate is used up", RetryAfter: wait}
	}
	return nil
}

// obtainConsent returns the rate that the sink allows. Only consent is remembered, never a refusal.
func (e *endpoint) obtainConsent(deadline time.Time) (*rate.Limiter, error) {
	return e.consent.get(e.life, deadline, func(context.Context) (*rate.Limiter, error) {
		c := newCall()
		defer c.release()
		if err := e.request(c, e.optionsHead, deadline, func() error { return nil }); err != nil {
			return nil, err
		}
		if refusal := judge(&c.answer, e.config.Now); refusal != nil {
			refusal.Cause = "in the handshake, " + refusal.Cause
			if refusal.Result == sink.Rejected {
				refusal.Result = sink.Failed // no notification is at fault
			}
			return nil, refusal
		}
		origin := string(c.answer.Peek("WebHook-Allowed-Origin"))
		if origin == "" || origin != "*" && !strings.EqualFold(origin, e.config.Origin) {
			return nil, &failure{Result: sink.Failed, Cause: "in the handshake, the sink did not consent to this router"}
		}
		return allowedRate(string(c.answer.Peek("WebHook-Allowed-Rate")))
	})
}

func allowedRate(value string) (*rate.Limiter, error) {
	if value == "" || value == "*" {
		return rate.NewLimiter(rate.Inf, 0), nil
	}
	perMinute, err := strconv.ParseUint(value, 10, 64)
	if err != nil || perMinute == 0 {
		return nil, &failure{Result: sink.Failed, Cause: "in the handshake, the sink's WebHook-Allowed-Rate is neither * nor a whole number above zero"}
	}
	return rate.NewLimiter(rate.Limit(perMinute)/60, 1), nil
}

package client

import (
	"context"
	"iter"

	"github.com/bdi-router/bdi-router/api/wire"
)

const rulePath = "/v1/rules/{rule}"

// CreateRule creates a forwarding rule. Only this answer has its webhooks' secrets.
func (c *Client) CreateRule(ctx context.Context, rule wire.NewRule) (wire.Rule, error) {
	return call[wire.Rule](ctx, c, route("POST /v1/rules").withJSON(rule))
}

// ApplyRules creates and replaces rules. If any is wrong, none changes.
func (c *Client) ApplyRules(ctx context.Context, set wire.RuleSet) (wire.List[wire.AppliedRule], error) {
	return call[wire.List[wire.AppliedRule]](ctx, c, route("PUT /v1/rules").withJSON(set))
}

// Rules yields the caller's rules in order of name.
func (c *Client) Rules(ctx context.Context, paging wire.Paging) iter.Seq2[wire.Rule, error] {
	return list[wire.Rule](ctx, c, route("GET /v1/rules").withQuery(paging))
}

// Rule returns a rule with the health of its deliveries.
func (c *Client) Rule(ctx context.Context, name string) (wire.Rule, error) {
	return call[wire.Rule](ctx, c, route("GET "+rulePath, name))
}

// DeleteRule deletes a rule, which sends nothing once this returns.
func (c *Client) DeleteRule(ctx context.Context, name string) error {
	return c.do(ctx, route("DELETE "+rulePath, name))
}

// RuleActivity yields what a rule has done lately, the latest first.
func (c *Client) RuleActivity(ctx context.Context, name string) iter.Seq2[wire.Activity, error] {
	return list[wire.Activity](ctx, c, route("GET "+rulePath+"/activity", name))
}

// DryRun tells where a rule would send an event, or recent notifications.
func (c *Client) DryRun(ctx context.Context, name string, run wire.DryRun) (wire.List[wire.Routed], error) {
	return call[wire.List[wire.Routed]](ctx, c, route("POST "+rulePath+"/dry-run", name).withJSON(run))
}

// RuleDeadLetters yields what a rule's destinations have not taken, the oldest first.
func (c *Client) RuleDeadLetters(ctx context.Context, name string, paging wire.Paging) iter.Seq2[wire.RuleDeadLetter, error] {
	return list[wire.RuleDeadLetter](ctx, c, route("GET "+rulePath+"/dead-letters", name).withQuery(paging))
}

// RedriveRule sends a rule's dead letters again.
func (c *Client) RedriveRule(ctx context.Context, name string, which wire.RuleRedrive) (wire.Redriven, error) {
	return call[wire.Redriven](ctx, c, route("POST "+rulePath+"/redrive", name).withJSON(which))
}

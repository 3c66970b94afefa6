package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

const rulePath = "/v1/rules/{rule}"

// ByRule names the rule that a call is about.
type ByRule struct {
	Rule string `path:"rule" doc:"Its name."`
}

type ruleBody[T any] struct {
	ByRule
	Body T
}

type rulePaging struct {
	ByRule
	wire.Paging
}

// withRule makes a use case of a method that takes a rule's name and a body.
func withRule[In, Out any](method func(context.Context, authz.Caller, string, In) (Out, error)) func(context.Context, authz.Caller, ruleBody[In]) (Out, error) {
	return func(ctx context.Context, caller authz.Caller, in ruleBody[In]) (Out, error) {
		return method(ctx, caller, in.Rule, in.Body)
	}
}

func (t *Table) addRules() {
	add(t, Spec{Name: "rules.create", Route: "POST /v1/rules", Status: http.StatusCreated, Summary: "Create a forwarding rule"}, withBody(t.Rules.Create))

	add(t, Spec{Name: "rules.apply", Route: "PUT /v1/rules", Summary: "Create and replace a set of rules, if all of them are sound"}, withBody(t.Rules.Apply))

	add(t, Spec{Name: "rules.list", Route: "GET /v1/rules", Summary: "List your rules"},
		func(_ context.Context, caller authz.Caller, in wire.Paging) (wire.List[wire.Rule], error) {
			return t.Rules.Rules(caller, in), nil
		})

	type counted struct {
		ByRule
		wire.Counting
	}
	add(t, Spec{Name: "rules.get", Route: "GET " + rulePath, Summary: "Get a rule, its counters and the health of its deliveries"},
		func(ctx context.Context, caller authz.Caller, in counted) (wire.Rule, error) {
			return t.Rules.Rule(ctx, caller, in.Rule, in.Counting)
		})

	add(t, Spec{Name: "rules.replace", Route: "PUT " + rulePath, Summary: "Replace a rule; its destinations keep their positions"}, withRule(t.Rules.Replace))

	add(t, Spec{Name: "rules.delete", Route: "DELETE " + rulePath, Status: http.StatusNoContent, Summary: "Delete a rule"},
		func(ctx context.Context, caller authz.Caller, in ByRule) (none, error) {
			return none{}, t.Rules.Delete(ctx, caller, in.Rule)
		})

	add(t, Spec{Name: "rules.activity", Route: "GET " + rulePath + "/activity", Summary: "List what a rule has done lately"},
		func(_ context.Context, caller authz.Caller, in ByRule) (wire.List[wire.Activity], error) {
			return t.Rules.Activity(caller, in.Rule)
		})

	add(t, Spec{Name: "rules.dryRun", Route: "POST " + rulePath + "/dry-run", Summary: "Tell where an event or recent notifications would go"}, withRule(t.Rules.DryRun))

	add(t, Spec{Name: "rules.deadLetters", Route: "GET " + rulePath + "/dead-letters", Summary: "List what a rule's destinations have not taken"},
		func(ctx context.Context, caller authz.Caller, in rulePaging) (wire.List[wire.RuleDeadLetter], error) {
			return t.Rules.DeadLetters(ctx, caller, in.Rule, in.Paging)
		})

	add(t, Spec{Name: "rules.redrive", Route: "POST " + rulePath + "/redrive", Summary: "Send a rule's dead letters again"}, withRule(t.Rules.Redrive))
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/terminal"
)

type ruleCommand struct {
	connection
	Apply       ruleApply       `cmd:"" help:"Create and replace the rules in a YAML file. A bad file changes nothing."`
	List        ruleList        `cmd:"" help:"List your rules."`
	Get         ruleGet         `cmd:"" help:"Show how a rule's sources and destinations fare."`
	Activity    ruleActivity    `cmd:"" help:"List what a rule has done lately."`
	DryRun      ruleDryRun      `cmd:"" help:"Show where an event, or recent notifications, would go."`
	DeadLetters ruleDeadLetters `cmd:"" help:"List what a rule's destinations have not taken."`
	Redrive     ruleRedrive     `cmd:"" help:"Send a rule's dead letters again."`
	Delete      ruleDelete      `cmd:"" help:"Delete a rule, and what waits for its destinations."`
}

type onRule struct {
	Name string `arg:"" help:"The rule's name."`
}

type ruleApply struct {
	File  string `arg:"" help:"A file with a list under rules:, or - for standard input."`
	Prune bool   `help:"Delete those of your rules that are not in the file."`
	Check bool   `help:"Show what would change, and change nothing."`
}

func (c *ruleApply) Run(ctx context.Context, r *remote) error {
	text, err := readText(c.File)
	if err != nil {
		return err
	}
	var file struct {
		Rules []wire.NewRule `json:"rules"`
	}
	if err = decodeYAML(text, &file); err == nil && file.Rules == nil {
		err = errors.New("it has no list under the key rules")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	applied, err := r.ApplyRules(ctx, wire.RuleSet{Rules: file.Rules, Prune: c.Prune, Check: c.Check})
	if err != nil {
		return err
	}
	rows := [][]string{{"RULE", "CHANGE", "NEW WEBHOOK", "SECRET, SHOWN ONCE"}}
	for _, rule := range applied.Items {
		if len(rule.Secrets) == 0 {
			rows = append(rows, []string{rule.Name, string(rule.Change), "", ""})
		}
		for _, name := range slices.Sorted(maps.Keys(rule.Secrets)) {
			rows = append(rows, []string{rule.Name, string(rule.Change), name, rule.Secrets[name]})
		}
	}
	if c.Check {
		say("This was a check; nothing has changed.")
	}
	return r.print(applied, rows)
}

type ruleList struct{}

func (*ruleList) Run(ctx context.Context, r *remote) error {
	return printList(r, r.Rules(ctx, largePages), "NAME SOURCES DESTINATIONS FORWARDED PAUSED", func(rule wire.Rule) []string {
		var sources, destinations []string
		var forwarded int64
		for _, s := range rule.SourceStates {
			sources = append(sources, s.Source)
		}
		for _, d := range rule.Destinations {
			destinations, forwarded = append(destinations, d.Name), forwarded+d.Forwarded
		}
		return []string{rule.Name, strings.Join(sources, ","), strings.Join(destinations, ","), count(forwarded), yes(rule.Paused)}
	})
}

type ruleGet struct{ onRule }

func (c *ruleGet) Run(ctx context.Context, r *remote) error {
	rule, err := r.Rule(ctx, c.Name)
	if err != nil {
		return err
	}
	var f terminal.Fields
	f.Add("Name", rule.Name)
	f.Add("Paused", yes(rule.Paused))
	f.Add("Ordering", string(rule.Ordering))
	f.Add("Changed", timeText(rule.ChangedAt))
	f.Add("Routes", jsonText(rule.Routes))
	for _, s := range rule.SourceStates {
		f.Add("Source", s.Source)
		f.Add("  Stopped", s.Stopped)
		f.Add("  Stored", count(s.Stored))
		f.Add("  Refused", count(s.Refused))
	}
	for _, d := range rule.Destinations {
		f.Add("Destination", d.Name)
		f.Add("  Address", d.Address)
		f.Add("  Forwarded", fmt.Sprint(d.Forwarded))
		f.Add("  Cut", count(d.Cut))
		f.Add("  Failed attempts", count(d.Failed))
		f.Add("  Lag", count(d.Delivery.Lag))
		f.Add("  Dead letters", count(d.Delivery.DeadLetters))
		f.Add("  Waiting", d.Delivery.Waiting)
	}
	return r.print(rule, f)
}

type ruleActivity struct{ onRule }

func (c *ruleActivity) Run(ctx context.Context, r *remote) error {
	return printList(r, r.RuleActivity(ctx, c.Name), "AT WHAT COUNT PLACE NOTIFICATION REASON", func(a wire.Activity) []string {
		return []string{timeText(a.At), a.What, count(a.Count), cmp.Or(a.Destination, a.Source), a.Notification, a.Reason}
	})
}

type ruleDryRun struct {
	onRule
	Event  string `xor:"what" placeholder:"JSON" help:"An event or a document; or @FILE."`
	After  string `xor:"what" placeholder:"WHEN" help:"Try the notifications after this: earliest, a time or a cursor. An hour ago unless given."`
	Source string `placeholder:"NAME" help:"The channel or subscription; the rule's first unless given."`
	Limit  int    `default:"100" help:"The most notifications to try, up to 1000."`
}

func (c *ruleDryRun) Run(ctx context.Context, r *remote) (err error) {
	run := wire.DryRun{Source: c.Source, After: c.After, Limit: c.Limit}
	if c.Event != "" {
		if run.Event, err = textOrFile(c.Event); err != nil {
			return err
		}
		if !run.Event.IsValid() {
			return errors.New("--event: give JSON, or @FILE with JSON")
		}
	}
	routed, err := r.DryRun(ctx, c.Name, run)
	if err != nil {
		return err
	}
	rows := [][]string{{"NOTIFICATION", "LABEL", "SUBJECT", "ROUTES", "DESTINATIONS"}}
	for _, n := range routed.Items {
		rows = append(rows, []string{n.Notification, n.Label, n.Subject, strings.Trim(jsonText(n.Routes), "[]"), strings.Join(n.Destinations, ",")})
	}
	return r.print(routed, rows)
}

type ruleDeadLetters struct{ onRule }

func (c *ruleDeadLetters) Run(ctx context.Context, r *remote) error {
	return printList(r, r.RuleDeadLetters(ctx, c.Name, largePages), "NOTIFICATION DESTINATION AT CAUSE", func(d wire.RuleDeadLetter) []string {
		return []string{d.ID, d.Destination, timeText(d.At), d.Cause}
	})
}

type ruleRedrive struct {
	onRule
	Destination string `placeholder:"NAME" help:"Only this destination's."`
}

func (c *ruleRedrive) Run(ctx context.Context, r *remote) error {
	return r.printRedriven(r.RedriveRule(ctx, c.Name, wire.RuleRedrive{Destination: c.Destination}))
}

type ruleDelete struct{ onRule }

func (c *ruleDelete) Run(ctx context.Context, r *remote) error {
	if err := r.DeleteRule(ctx, c.Name); err != nil {
		return err
	}
	return r.printDone("Deleted %s.", c.Name)
}

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The load that most scenarios share.
const (
	publishers = 64
	fanOut     = 10
	batchSize  = 100
	steadyRate = 200 // events a second

	documentSize       = 1000
	documentPublishers = 4
)

type scenario struct {
	name    string
	method  string
	measure func(context.Context, *run) error
}

var scenarios = []scenario{
	{"fanout", fanoutMethod, fanout},
	{"latency", latencyMethod, latency},
	{"documents", documentsMethod, documents},
	{"containers", containersMethod, containers},
	{"channels", channelsMethod, channels},
	{"batches", batchesMethod, batches},
	{"nats", natsMethod, natsPushes},
	{"singles", singlesMethod, singles},
	{"slow-sink", slowSinkMethod, slowSink},
	{"catch-up", catchUpMethod, catchUp},
	{"forwarding", forwardingMethod, forwarding},
	{"federation", federationMethod, federation},
	{"cluster", clusterMethod, cluster},
	{"bus", busMethod, serviceBus},
	{"doors", doorsMethod, doors},
	{"commands", commandsMethod, commands},
	{"idle", idleMethod, idle},
	{"jobs", jobsMethod, jobs},
	{"console", consoleMethod, console},
	{"fairness", fairnessMethod, fairness},
	{soakName, soakMethod, soak},
}

func describeScenarios() string {
	var text strings.Builder
	for _, s := range scenarios {
		fmt.Fprintf(&text, "\n\n%s: %s", s.name, s.method)
	}
	return text.String()
}

func choose(names []string) ([]scenario, error) {
	if slices.Equal(names, []string{"all"}) {
		return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.name == soakName }), nil
	}
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	var chosen []scenario
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("%q is not a scenario; give all alone, or any of %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

func (s scenario) repeat(ctx context.Context, o options, progress io.Writer) (*result, error) {
	if s.name == soakName {
		o.Runs = 1
	}
	r := &run{options: o, result: newResult(s.name)}
	for n := range o.Runs {
		fmt.Fprintf(progress, "%s: run %d of %d\n", s.name, n+1, o.Runs)
		if err := s.measure(ctx, r); err != nil {
			return r.result, err
		}
	}
	return r.result, r.faults()
}

// run is what a scenario is given, and where it records its figures.
type run struct {
	options
	*result
	nodes int // of each router; zero for one that runs alone
}

// with returns the run with more flags for serve, which the user's own override.
func (r *run) with(flags ...string) *run {
	changed := *r
	changed.RouterArgs = strings.Join(append(flags, r.RouterArgs), " ")
	return &changed
}

// scaled is a volume of work at this scale.
func (r *run) scaled(n int) int { return max(1, int(float64(n)*r.Scale)) }

// upTo is scaled for a size that a goal names, and that a quota may bound.
func (r *run) upTo(n int) int { return min(n, r.scaled(n)) }

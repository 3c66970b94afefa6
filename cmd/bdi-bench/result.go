package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// result is what the runs of one scenario measured.
type result struct {
	Scenario string    `json:"scenario"`
	Figures  []*figure `json:"figures"`
	Error    string    `json:"error,omitzero"`

	// Deliveries are summed over the runs, for the router and for each baseline.
	Deliveries map[string]counts `json:"deliveries"`
}

type figure struct {
	Name   string    `json:"name"`
	Unit   unit      `json:"unit"`
	Median float64   `json:"median"`
	Runs   []float64 `json:"runs"`
	Goal   *goal     `json:"goal,omitzero"`
	Met    *bool     `json:"met,omitzero"`
}

type unit string

const (
	deliveriesPerSecond unit = "deliveries/s"
	eventsPerSecond     unit = "events/s"
	changesPerSecond    unit = "changes/s"
	milliseconds        unit = "ms"
	megabytes           unit = "MB"
	percent             unit = "%"
	pieces              unit = "open"
	times               unit = "times"
)

// goal has one of its two bounds set.
type goal struct {
	AtLeast float64 `json:"atLeast,omitzero"`
	AtMost  float64 `json:"atMost,omitzero"`
}

func atLeast(bound float64) *goal { return &goal{AtLeast: bound} }
func atMost(bound float64) *goal  { return &goal{AtMost: bound} }

func (g *goal) metBy(value float64) bool {
	return value >= g.AtLeast && (g.AtMost == 0 || value <= g.AtMost)
}

func newResult(scenario string) *result {
	return &result{Scenario: scenario, Deliveries: map[string]counts{}}
}

// record adds this run's value to a figure. The goal may be nil.
func (r *result) record(name string, value float64, u unit, g *goal) {
	i := slices.IndexFunc(r.Figures, func(f *figure) bool { return f.Name == name })
	if i < 0 {
		i, r.Figures = len(r.Figures), append(r.Figures, &figure{Name: name, Unit: u, Goal: g})
	}
	f := r.Figures[i]
	f.Runs = append(f.Runs, value)
	if f.Median = median(f.Runs); g != nil {
		f.Met = new(g.metBy(f.Median))
	}
}

// recordTime is record for a length of time, whose goal is in milliseconds.
func (r *result) recordTime(name string, d time.Duration, g *goal) {
	r.record(name, float64(d)/float64(time.Millisecond), milliseconds, g)
}

// faults is an error if any delivery was lost, misrouted or badly signed.
func (r *result) faults() (err error) {
	for _, sender := range slices.Sorted(maps.Keys(r.Deliveries)) {
		if c := r.Deliveries[sender]; c.Lost+c.Misrouted+c.BadSignatures > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %s", sender, c))
		}
	}
	return err
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

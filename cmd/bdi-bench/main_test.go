package main

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

// TestMain lets this binary be the plain relay, as the benchmark's own is.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "--relay") {
		main()
		return
	}
	m.Run()
}

func TestScenariosRunToTheirVerdicts(t *testing.T) {
	binary, err := buildRouter(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name     string
		scale    float64
		verdicts int
		delivers bool
	}{{"fairness", 0.03, 4, true}, {"soak", 0.002, 4, true}, {"doors", 0.0005, 0, true}, {"commands", 0.0001, 9, false}} {
		t.Run(c.name, func(t *testing.T) {
			chosen, err := choose([]string{c.name})
			if err != nil {
				t.Fatal(err)
			}
			res, err := chosen[0].repeat(t.Context(), options{Runs: 1, Scale: c.scale, Router: binary, Dir: t.TempDir()}, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			judged := slices.DeleteFunc(res.Figures, func(f *figure) bool { return f.Met == nil || f.Median <= 0 })
			if len(judged) != c.verdicts || c.delivers && res.Deliveries[routerName].Delivered == 0 {
				t.Errorf("%d verdicts, after %v", len(judged), res.Deliveries[routerName])
			}
		})
	}
}

func TestFanoutDrivesTheRealRouter(t *testing.T) {
	o := options{Scenarios: []string{"fanout"}, Runs: 1, Scale: 0.002, Webhooks: 10, JSON: true, Dir: t.TempDir()}
	var out bytes.Buffer
	if err := benchmark(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	var printed report
	if err := json.Unmarshal(out.Bytes(), &printed); err != nil {
		t.Fatal(err)
	}
	res := printed.Results[0]
	// 60 events and 6 to warm up, each to 10 webhooks.
	for sender, want := range map[string]counts{
		"ceiling": {Delivered: 660}, "plain relay": {Delivered: 660, Signatures: 7}, routerName: {Delivered: 660, Signatures: 7},
	} {
		if got := res.Deliveries[sender]; got != want {
			t.Errorf("%s: %v, want %v", sender, got, want)
		}
	}
	ceiling, plain, routed, share, against := res.Figures[0], res.Figures[1], res.Figures[2], res.Figures[3], res.Figures[4]
	if share.Median != 100*routed.Median/ceiling.Median || against.Median != routed.Median/plain.Median || *against.Met != (against.Median >= 2) {
		t.Errorf("the ratios or the verdict do not follow from the rates:\n%s", &out)
	}
	if left, err := os.ReadDir(o.Dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

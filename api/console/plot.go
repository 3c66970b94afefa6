package console

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/wire"
)

// The size of a plot, as its template's viewBox has it.
const (
	plotWidth  = 360
	plotHeight = 100
)

// plot is one figure over the last hour, or as much of it as the node has run.
type plot struct {
	Title, Covers, Unit, Tone string
	Minutes                   int // that it spans
	Now, Peak                 string
	Line, Area                string // SVG points; empty without samples
}

func plots(samples []wire.TrafficSample) []plot {
	type sample = wire.TrafficSample
	draw := func(p plot, value func(sample) float64) plot { return p.of(samples, value) }
	return []plot{
		draw(plot{Title: "Published", Covers: "The whole router", Unit: "a second"}, func(s sample) float64 { return s.Published }),
		draw(plot{Title: "Delivered", Covers: "This node", Unit: "a second"}, func(s sample) float64 { return s.Delivered }),
		draw(plot{Title: "Lag of working sinks", Covers: "This node", Unit: "seconds"}, func(s sample) float64 { return s.Lag }),
		draw(plot{Title: "Failed attempts", Covers: "This node", Unit: "a second", Tone: "warn"}, func(s sample) float64 { return s.Failed }),
		draw(plot{Title: "Lag of failing sinks", Covers: "This node", Unit: "seconds", Tone: "warn"}, func(s sample) float64 { return s.FailingLag }),
	}
}

// of draws the samples from zero up to their peak, the latest at the right edge.
func (p plot) of(samples []wire.TrafficSample, value func(wire.TrafficSample) float64) plot {
	if len(samples) == 0 {
		return p
	}
	var peak float64
	for _, s := range samples {
		peak = max(peak, value(s))
	}
	last := samples[len(samples)-1]
	p.Minutes = max(1, int(math.Ceil(last.At.Sub(samples[0].At).Minutes())))
	x := func(s wire.TrafficSample) float64 {
		return plotWidth * (1 - last.At.Sub(s.At).Minutes()/float64(p.Minutes))
	}
	var line strings.Builder
	for _, s := range samples {
		fmt.Fprintf(&line, "%.1f,%.1f ", x(s), plotHeight*(1-value(s)/max(peak, math.SmallestNonzeroFloat64)))
	}
	p.Now, p.Peak, p.Line = figure(value(last)), figure(peak), line.String()
	p.Area = fmt.Sprintf("%.1f,%d %s%d,%d", x(samples[0]), plotHeight, p.Line, plotWidth, plotHeight)
	return p
}

// figure has a decimal only where that tells something.
func figure(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return humanize.Ftoa(math.Round(value*10) / 10)
}

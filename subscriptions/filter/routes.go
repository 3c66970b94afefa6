package filter

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// maxLabelProgram bounds the steps that a label's expression takes for each character.
const maxLabelProgram = 1000

// Route is a route of a forwarding rule, with its destinations by id.
type Route struct {
	Label   string        `json:"label,omitzero"`
	Filters []wire.Filter `json:"filters,omitzero"`
	Default bool          `json:"default,omitzero"`
	Spread  bool          `json:"spread,omitzero"`
	To      []string      `json:"to"`
}

// Routes are compiled routes. One whose filter fails to run does not match,
// and leaves the others alone.
type Routes struct {
	routes []Route
	tests  []conjunction
}

// CompileRoutes is Compile for routes, which share the limits of one list of filters.
func CompileRoutes(field string, routes []Route, sees notification.Shape) (*Routes, error) {
	c, compiled := compiler{sees: sees}, &Routes{routes, make([]conjunction, len(routes))}
	for i, route := range routes {
		path := fmt.Sprintf("%s[%d]", field, i)
		if route.Label != "" {
			label, err := c.label(path+".label", route.Label)
			if err != nil {
				return nil, err
			}
			compiled.tests[i] = conjunction{label}
		}
		if len(route.Filters) > 0 {
			parts, err := c.list(path+".filters", route.Filters, 1)
			if err != nil {
				return nil, err
			}
			compiled.tests[i] = append(compiled.tests[i], parts...)
		}
	}
	return compiled, nil
}

func (c *compiler) label(path, expression string) (condition, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, problem.In(path, "%.200v; write a regular expression in RE2 syntax, such as ^ship", err)
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > maxLabelProgram {
		return nil, problem.In(path, "the expression is too large; shorten it, or its counts of repetition")
	}
	pattern := regexp.MustCompile(expression) // it has just been compiled
	return test{passes: func(n *notification.Notification) bool { return pattern.MatchString(n.Label) }}, c.checkVisible(path, "label")
}

// Fires reports whether the i-th route takes a notification.
func (r *Routes) Fires(i int, n *notification.Notification) bool {
	if !r.routes[i].Default {
		matches, _ := r.tests[i].holds(n) // false after an error
		return matches
	}
	for other, route := range r.routes {
		if !route.Default && r.Fires(other, n) {
			return false
		}
	}
	return true
}

// Lead reports whether any route takes a notification to a destination.
func (r *Routes) Lead(n *notification.Notification, destination string) bool {
	for i := range r.routes {
		if r.Leads(i, n, destination) {
			return true
		}
	}
	return false
}

// Leads is Lead for the i-th route.
func (r *Routes) Leads(i int, n *notification.Notification, destination string) bool {
	route := r.routes[i]
	return slices.Contains(route.To, destination) && (!route.Spread || choose(route.To, n) == destination) && r.Fires(i, n)
}

// choose picks a destination by rendezvous hashing, so that adding or removing
// one moves only the subjects that go to that one. A notification without a
// subject goes by its channel, as its ordering does.
func choose(destinations []string, n *notification.Notification) (chosen string) {
	key := n.Type
	if n.Subject != "" {
		key = epcis.Key(n.Subject)
	}
	var highest uint64
	for _, destination := range destinations {
		if score := xxhash.Sum64String(destination + " " + key); score >= highest {
			chosen, highest = destination, score
		}
	}
	return chosen
}

package doctor

import (
	"context"

	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/datadir"
)

// checkNodes only warns of a node that is away: it may be this one, or yet to start.
func checkNodes(ctx context.Context, c router.Config, dir *datadir.Dir) (findings []Finding) {
	answers, err := router.ProbeNodes(ctx, c, dir)
	if err != nil {
		return []Finding{Fail.of("cluster", "%v", err)}
	}
	present, runs := 0, false
	for _, answer := range answers {
		switch check := "node at " + answer.Address; {
		case answer.Silent != nil:
			findings = append(findings, Warn.of(check, "none answers: %v; start it, or check its --cluster-listen and the network", answer.Silent))
		case answer.Objection != nil:
			findings = append(findings, Fail.of(check, "%v", answer.Objection))
		default:
			present, runs = present+1, runs || answer.Name == c.Node
			findings = append(findings, OK.of(check, "%s answers, and agrees with these settings", answer.Name))
		}
	}
	if runs && present <= len(answers)/2 {
		findings = append(findings, Fail.of("cluster", "only %d of %d nodes are there, too few to store or deliver; start the others", present, len(answers)))
	}
	return findings
}

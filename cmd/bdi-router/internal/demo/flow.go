package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/epcis"
	"github.com/bdi-router/bdi-router/router/await"
)

const (
	// The same boxes come round again, and so many are in the port at once.
	boxes  = 45
	inPort = 9

	// keptMoves is how many the terminal's own system remembers.
	keptMoves = 20_000
)

var steps = []string{"arriving", "unloading", "storing", "inspecting", "loading", "departing"}

// box returns the nth container's number, with its ISO 6346 check digit.
func box(n int) string {
	number := fmt.Appendf(nil, "XMPU%06d", 410_000+n%boxes*7919)
	return string(append(number, epcis.ContainerCheckDigit(number)))
}

func moveID(n int) string { return fmt.Sprint("urn:example:move:", n) }

// move takes the next container a step further, and returns the event.
func (p *port) move(at time.Time) string {
	n := p.moves
	p.moves++
	p.source.events.Delete(moveID(n - keptMoves))
	// Each place in the port is a step ahead of the one before, so the steps mix.
	place, age := n%inPort, n/inPort+n%inPort
	step, container := steps[age%len(steps)], age/len(steps)*inPort+place
	if step == "inspecting" && container%3 != 0 {
		step = "staging_outbound"
	}
	where := fmt.Sprint("urn:epc:id:sgln:8712345.00001.", 10+age%len(steps))
	return p.source.keep(moveID(n), at, "urn:epc:id:bic:"+box(container), step, where)
}

func (p *port) publish(ctx context.Context, owner, channel, events string) error {
	_, err := p.parties[owner].Publish(ctx, owner, channel, strings.NewReader(events), client.PublishOptions{})
	return err
}

// catchUp publishes the hours before the demo began.
func (p *port) catchUp(ctx context.Context) error {
	var moves, stages strings.Builder
	for ago := 150; ago > 0; ago-- {
		moves.WriteString(strings.ReplaceAll(p.move(time.Now().Add(-time.Duration(ago)*97*time.Second)), "\n", "") + "\n")
	}
	for n, stage := range []string{"packing", "shipping"} {
		fmt.Fprintf(&stages, `{"what":{"epcs":[%q]},"why":{"bizStep":%q},"when":{"eventTime":%q}}`+"\n",
			box(15), stage, time.Now().AddDate(0, 0, 3*n-24).Format(time.RFC3339))
	}
	return errors.Join(p.publish(ctx, atlantis, "container", moves.String()), p.publish(ctx, lilliput, order, stages.String()), p.announce(ctx))
}

// announce tells of a vessel that is expected, and of a barge that leaves.
func (p *port) announce(ctx context.Context) error {
	id := fmt.Sprint("urn:example:call:", p.moves%keptMoves)
	vessel := fmt.Sprintf(`{"what":{"eventID":%q,"epcs":["MV Example %d"]},"where":{"bizLocation":"Berth %d"},"why":{"bizStep":"arriving"},"when":{"eventTime":%q,"classifier":"estimated"}}`,
		id, 1+rand.N(7), 1+rand.N(4), time.Now().Add(time.Hour+rand.N(20*time.Hour)).Format(time.RFC3339))
	p.source.events.Store(id, vessel)
	barge := fmt.Sprintf(`{"what":{"eventID":%q,"epcs":["Shuttle %d"]},"why":{"bizStep":"departing"}}`, id, 1+rand.N(3))
	return errors.Join(p.publish(ctx, atlantis, "vessel", vessel), p.publish(ctx, erewhon, "barge", barge))
}

// flow publishes until ctx ends. A refusal does not stop it: whoever tries the
// console may well close a channel, or suspend the terminal.
func (p *port) flow(ctx context.Context) {
	for await.Pause(ctx, 300*time.Millisecond+rand.N(1500*time.Millisecond)) == nil {
		if _ = p.publish(ctx, atlantis, "container", p.move(time.Now())); p.moves%12 == 0 {
			_ = p.announce(ctx)
		}
	}
}

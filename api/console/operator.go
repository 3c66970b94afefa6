package console

import (
	"fmt"

	"github.com/bdi-router/bdi-router/api/wire"
)

var operatorPages = []page{
	{path: "/health", template: "health", section: "health", live: true, load: health},
	{path: "/parties", template: "parties", section: "parties", load: listOf[wire.Party]("parties.list"), actions: actions{"link": newLink}},
	{path: "/party", template: "party", section: "parties", load: party, actions: actions{
		"link":      newLink,
		"reinstate": act("parties.reinstate", byParty, nil, "The party is reinstated."),
		"suspend": act("parties.suspend", byParty, func(v *visit) any {
			return wire.Suspension{Reason: v.form.text("reason")}
		}, "The party is suspended."),
		"revoke": act("authentication.revoke", byParty, func(v *visit) any {
			return wire.TokenRevocation{Party: byParty(v)["party"], All: true}
		}, "All its tokens and sign-ins so far are revoked."),
	}},
	{path: "/peers", template: "peers", section: "peers", live: true, load: listOf[wire.Peer]("peers.list")},
	{path: "/bus", template: "bus", section: "bus", live: true, load: listOf[wire.ServiceSummary]("router.services")},
	{path: "/services", template: "services", section: "services", live: true, load: listOf[wire.Service]("services.list")},
}

func byParty(v *visit) args { return args{"party": v.query("id")} }

func party(v *visit) (any, error) { return call[wire.Party](v, "parties.get", byParty(v), nil) }

func newLink(v *visit) error {
	link, err := call[wire.ConsoleLink](v, "authentication.consoleLink", nil, wire.NewConsoleLink{Party: v.form.text("party")})
	life := link.ExpiresAt.Sub(v.Table.Login.Now()).Minutes()
	text := fmt.Sprintf("This link signs %s in once, within %.0f minutes.", clip(v.form.text("party")), life)
	return v.leave(err, v.self(), flash{Text: text, Link: link.URL})
}

func health(v *visit) (any, error) {
	traffic, err := call[wire.Traffic](v, "router.traffic", nil, nil)
	if err != nil {
		return nil, err
	}
	nodes, err := call[wire.List[wire.Node]](v, "router.nodes", nil, nil)
	return struct {
		Nodes []wire.Node
		Here  string
		Plots []plot
	}{nodes.Items, traffic.Node, plots(traffic.Samples)}, err
}

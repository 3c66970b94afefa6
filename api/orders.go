package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

const jsonLines = "application/jsonl"

// addOrders registers what the life of an order needs: parties come, go and the channel closes.
func (t *Table) addOrders() {
	add(t, Spec{Name: "channels.addPublisher", Route: "POST " + channelPath + "/publishers", Status: http.StatusCreated, Summary: "Let another party publish"}, onChannel(t.Approval.AddPublisher))

	type publishers struct {
		OnChannel
		wire.Paging
	}
	add(t, Spec{Name: "channels.publishers", Route: "GET " + channelPath + "/publishers", Summary: "List who else may publish"},
		func(_ context.Context, caller authz.Caller, in publishers) (wire.List[wire.Publisher], error) {
			return t.Approval.Publishers(caller, in.Owner, in.Name, in.Paging)
		})

	type publisher struct {
		OnChannel
		OnParty
	}
	add(t, Spec{Name: "channels.removePublisher", Route: "DELETE " + channelPath + "/publishers/{party}", Status: http.StatusNoContent, Vital: true, Summary: "End a party's right to publish"},
		func(ctx context.Context, caller authz.Caller, in publisher) (none, error) {
			return none{}, t.Approval.RemovePublisher(ctx, caller, in.Owner, in.Name, in.Party)
		})

	add(t, Spec{Name: "channels.invite", Route: "POST " + channelPath + "/invitations", Status: http.StatusCreated, Summary: "Invite a party to subscribe"}, onChannel(t.Approval.Invite))
	add(t, Spec{Name: "subscriptions.accept", Route: "POST " + subscriptionPath + "/accept", Summary: "Accept an invitation (consumer)"}, withID(t.Federation.Accept))
	add(t, Spec{Name: "channels.replace", Route: "POST " + channelPath + "/replace", Vital: true, Summary: "Replace a party by a successor"}, onChannel(t.replace))
	add(t, Spec{Name: "channels.close", Route: "POST " + channelPath + "/close", Summary: "Close a channel and its daughters"}, onChannel(t.Approval.Close))

	type log struct {
		OnChannel
		Subscription string `query:"subscription" doc:"Whose view, if you have several."`
	}
	add(t, Spec{Name: "channels.log", Route: "GET " + channelPath + "/log", Summary: "Get a closed channel's signed log, in your own view"},
		func(ctx context.Context, caller authz.Caller, in log) (Download, error) {
			file, err := t.Federation.SignedLog(ctx, caller, in.Owner, in.Name, in.Subscription)
			if err == nil {
				t.Trail.Record(ctx, "channel.logFetched", wire.Notice{By: caller.Party, Owner: in.Owner, Channel: in.Name}, in.Owner, caller.Party)
			}
			return Download{jsonLines, file}, err
		})
}

// replace is vital only as long as it takes away.
func (t *Table) replace(ctx context.Context, caller authz.Caller, owner, name string, in wire.Replacement) (wire.Replaced, error) {
	if err := t.Operations.Unlocked(); err != nil && in.Successor != "" {
		return wire.Replaced{}, err
	}
	return t.Approval.Replace(ctx, caller, owner, name, in)
}

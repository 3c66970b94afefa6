package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/cmd/bdi-router/internal/terminal"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

func (r *remote) printSubscription(s wire.Subscription, err error) error {
	if err != nil {
		return err
	}
	var f terminal.Fields
	f.Add("ID", s.ID)
	f.Add("Status", string(s.Status))
	f.Add("Reason", s.Reason)
	f.Add("Channel", channelName{s.Owner, s.Channel}.String())
	f.Add("Consumer", s.Consumer)
	f.Add("Role", s.Role)
	f.Add("Purpose", s.Purpose)
	f.Add("Asks for", jsonText(s.Requested))
	describeFacts(&f, s.Facts)
	f.Add("Policy", s.PolicyNote)
	describeSink(&f, s.Sink)
	f.Add("Secret", s.Secret)
	f.Add("Filters", jsonText(s.Filters))
	f.Add("Filter errors", count(s.FilterErrors))
	f.Add("Ordering", string(s.Ordering))
	f.Add("Start", s.Start)
	f.Add("Requested", timeText(s.CreatedAt))
	describeGrant(&f, &s)
	if s.Delivery != nil && s.Sink.Type != wire.Pull {
		describeDelivery(&f, s.Delivery)
	}
	if s.Secret != "" {
		say("Keep the secret now: it signs the webhooks, and is not shown again.")
	}
	return r.print(s, f)
}

func describeFacts(f *terminal.Fields, facts *wire.Facts) {
	if facts == nil {
		return
	}
	if a := facts.Association; a != nil {
		f.Add("Adherent", strings.TrimSpace(cmp.Or(yes(a.Adherent), "no")+"  "+a.Status+"  "+a.Name))
	}
	if a := facts.Authorization; a != nil {
		f.Add("Authorized", cmp.Or(yes(a.Permitted), "no  "+a.Reason))
	}
	for _, name := range slices.Sorted(maps.Keys(facts.Lookups)) {
		f.Add("Register "+name, string(facts.Lookups[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(facts.Unavailable)) {
		f.Add("Register "+name, "unavailable: "+facts.Unavailable[name])
	}
}

func describeSink(f *terminal.Fields, sink wire.Sink) {
	f.Add("Sink", strings.TrimSpace(string(sink.Type)+" "+sink.URL+sink.Subject))
	f.Add("Headers", strings.Join(slices.Sorted(maps.Keys(sink.Headers)), ", "))
	if sink.OAuth2 != nil {
		f.Add("OAuth2", sink.OAuth2.ClientID+" at "+sink.OAuth2.TokenURL)
	}
	f.Add("Mutual TLS", yes(sink.TLS != nil && sink.TLS.Certificate != ""))
	f.Add("At most once", yes(!valueOr(sink.Ack, true)))
	f.Add("Batch", count(sink.Batch))
	f.Add("Rate limit", count(sink.RateLimit))
	f.Add("Concurrency", count(sink.Concurrency))
}

func describeGrant(f *terminal.Fields, s *wire.Subscription) {
	f.Add("Approved", timeText(s.ApprovedAt))
	f.Add("Expires", timeText(s.ExpiresAt))
	f.Add("Closes", timeText(s.ClosesAt))
	f.Add("May publish", yes(s.Publish))
	f.Add("Disclosure", string(s.Disclosure))
	f.Add("Include", strings.Join(s.Include, ", "))
	f.Add("History", yes(s.History))
	f.Add("Forward", yes(s.Forward))
	if s.IdentifierCount != nil {
		f.Add("Identifiers", strconv.Itoa(*s.IdentifierCount))
	}
	f.Add("Owner's filters", jsonText(s.OwnerFilters))
}

func describeDelivery(f *terminal.Fields, d *wire.Delivery) {
	lag := strconv.Itoa(d.Lag)
	if d.LagIsPartial {
		lag += " or more"
	}
	f.Add("Lag", lag)
	f.Add("Oldest waiting", timeAndAge(d.OldestWaiting))
	f.Add("Retrying", count(d.Retrying))
	f.Add("Dead letters", count(d.DeadLetters))
	f.Add("Replays", count(d.Replays))
	f.Add("Last success", cmp.Or(timeAndAge(d.LastSuccess), "never"))
	f.Add("On hold", d.Waiting)
	f.Add("Breaker open", yes(d.BreakerOpen))
	f.Add("Last gap", timeAndAge(d.LastGap))
	for _, failure := range d.Failures {
		f.Add("Failure", fmt.Sprintf("%s, attempt %d of %s: %s", timeAndAge(failure.At), failure.Attempt, failure.Notification, failure.Cause))
	}
}

func timeAndAge(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return timeText(t) + " (" + humanize.Time(t) + ")"
}

var notificationHeadings = []string{"WHEN", "CHANNEL", "WHY", "WHAT", "WHERE", "LINK"}

// maxContent is how much a row shows of a payload, in place of the link where there is
// none or the channel is the router's, such as _inbox.
const maxContent = 400

func notificationRow(n *notification.Notification) []string {
	why := n.Label
	if classifier := n.Data.When.Classifier; classifier != "" && classifier != notification.Actual {
		why += "(" + classifier + ")"
	}
	if n.Data.ErrorDeclaration != nil {
		why += "(retracted)"
	}
	link := n.Data.Link
	if len(n.Data.Content) > 0 && (link == "" || strings.HasPrefix(n.Type, "_")) {
		if link = fmt.Sprintf("%.*s", maxContent, []byte(n.Data.Content)); len(link) < len(n.Data.Content) {
			link += "…"
		}
	}
	return []string{timeText(n.Time), n.Type, why, n.Subject, cmp.Or(n.Data.Where.BizLocation, n.Data.Where.ReadPoint), link}
}

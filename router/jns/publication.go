package jns

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/router/publish"
)

// destination is the channel on which a job publishes.
func (s *Service) destination(j *job) (owner, name string) {
	if owner, name, foreign := strings.Cut(j.Terms.Channel, "/"); foreign {
		return s.config.Registry.Canonical(owner), name
	}
	return j.Party, cmp.Or(j.Terms.Channel, channels.Jobs)
}

// publication is a job's firing for a due time. A firing by a call has an
// occasion, which tells a repeat in place of the time.
func (s *Service) publication(j *job, due time.Time, occasion string) publish.Publication {
	when := due.Format(time.RFC3339Nano)
	event := &notification.Event{
		Label: j.Terms.CallbackPath, Time: due, Opaque: j.Terms.Content != nil,
		Data: notification.Data{
			What: notification.What{Type: "Job", EPCs: []string{j.Terms.ID}},
			When: notification.When{EventTime: when},
			Link: j.Terms.SourceLink, Content: j.Terms.Content,
		},
	}
	if j.Terms.Channel != "" { // for its link template
		event.Data.What.EventID = j.Terms.ID + "@" + when
	}
	if subject := j.callback(); subject != "" {
		event.Data.What.Classes = []string{subject}
	}
	pub := publish.Publication{Key: "job " + j.Serial + " " + cmp.Or(occasion, when), Events: publish.Just(event)}
	pub.Owner, pub.Channel = s.destination(j)
	return pub
}

// checkChannel refuses a job that its channel would refuse if it fired now.
func (s *Service) checkChannel(ctx context.Context, j *job) error {
	if j.Terms.Channel == "" {
		return nil
	}
	pub := s.publication(j, s.now(), "")
	if err := s.config.Registry.CheckName("Channel", pub.Channel); err != nil {
		return err
	}
	_, err := s.config.Publisher.DryFire(ctx, j.Party, pub)
	switch kind := problem.KindOf(err); {
	case !refused(err):
		return err
	case kind != problem.Invalid:
		return &problem.Problem{Kind: kind, Field: "Channel", Detail: "Channel: " + err.Error()}
	case j.Terms.Content != nil && s.config.Registry.Tree.Resolve(pub.Owner, pub.Channel).Shape.Disclosure != notification.Full:
		return problem.In("Content", "channel %s would drop it, as its disclosure is not full; leave it out, or name another channel", pub.Channel)
	}
	return problem.In("Channel", "it would refuse this job's notification, whose own link is SourceLink: %v", err)
}

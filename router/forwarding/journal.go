package forwarding

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/router/audit"
)

const (
	maxActivity = 100

	// tellEvery keeps one kind of trouble from flooding an inbox.
	tellEvery = 10 * time.Minute
)

// What a rule does.
const (
	forwarded = "forwarded"
	cut       = "cut"
	waiting   = "waiting"
	failed    = "failed"
	stored    = "stored"
	refused   = "refused"
)

// journal is a rule's counters and activity log.
type journal struct {
	service *Service
	rule    string

	mu       sync.Mutex
	activity []wire.Activity // the oldest first
	counts   map[counter]int64
	bySource map[string]int64 // of what was forwarded
	byRoute  map[int]int64
	trouble  map[string]string // why an outside stream is not being read
}

type counter struct{ what, source, destination string }

func (s *Service) journal(key string) *journal {
	j, ok := s.journals.Load(key)
	if !ok {
		j, _ = s.journals.LoadOrStore(key, &journal{service: s, rule: key, counts: map[counter]int64{},
			bySource: map[string]int64{}, byRoute: map[int]int64{}, trouble: map[string]string{}})
	}
	return j.(*journal)
}

// tidyJournal forgets the counters of what is no longer in a rule, which may be nil.
func (s *Service) tidyJournal(key string, before, r *rule) {
	if r == nil {
		s.journals.Delete(key)
		return
	}
	j := s.journal(key)
	j.mu.Lock()
	defer j.mu.Unlock()
	if before != nil && !same(before.Routes, r.Routes) {
		clear(j.byRoute)
	}
	maps.DeleteFunc(j.bySource, func(name string, _ int64) bool {
		return find(r.Sources, func(from source) bool { return from.name() == name }) == nil
	})
	maps.DeleteFunc(j.counts, func(c counter, _ int64) bool {
		return r.destination(c.destination) == nil && !slices.ContainsFunc(r.Spec.Sources, func(given wire.RuleSource) bool {
			return given.JetStream != nil && streamName(given.JetStream) == c.source
		})
	})
}

// noted is something that a rule did, on any node.
type noted struct {
	Rule     string
	Activity wire.Activity

	// Of what was forwarded: its source, and how much each route took.
	From   string
	Routes map[int]int64
}

func (j *journal) note(a wire.Activity) { j.share(noted{Activity: a}) }

func (j *journal) share(n noted) {
	n.Rule, n.Activity.At = j.rule, j.service.now()
	j.service.share(n)
}

// takeNote counts what happened. In the log it joins an entry that says the
// same, so that a busy destination does not push out what is rare.
func (s *Service) takeNote(n noted) {
	if s.rules.Get(n.Rule) == nil {
		return
	}
	j, a := s.journal(n.Rule), n.Activity
	j.mu.Lock()
	defer j.mu.Unlock()
	j.counts[counter{a.What, a.Source, a.Destination}] += a.Count
	if n.From != "" {
		j.bySource[n.From] += a.Count
	}
	for route, count := range n.Routes {
		j.byRoute[route] += count
	}
	for i, earlier := range slices.Backward(j.activity) {
		if earlier.What == a.What && earlier.Source == a.Source && earlier.Destination == a.Destination && earlier.Reason == a.Reason {
			a.Count += earlier.Count
			j.activity = slices.Delete(j.activity, i, i+1)
			break
		}
	}
	if len(j.activity) == maxActivity {
		j.activity = slices.Delete(j.activity, 0, 1)
	}
	j.activity = append(j.activity, a)
}

func (j *journal) count(c counter) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.counts[c]
}

func (j *journal) forwarded() (bySource map[string]int64, byRoute map[int]int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.bySource), maps.Clone(j.byRoute)
}

// setTrouble says why a stream is not being read; "" if it is.
func (j *journal) setTrouble(stream, cause string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.trouble[stream] = cause; cause == "" {
		delete(j.trouble, stream)
	}
}

func (j *journal) troubleWith(stream string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.trouble[stream]
}

// latest returns the log, the newest first.
func (j *journal) latest() []wire.Activity {
	j.mu.Lock()
	defer j.mu.Unlock()
	latest := slices.Clone(j.activity)
	slices.Reverse(latest)
	return latest
}

// Returned tells a channel's owner of events that came back to it from outside:
// on its inbox, and in the log of each rule that may have sent them off.
func (s *Service) Returned(ctx context.Context, owner, channel string, receipts []wire.Receipt) {
	a := wire.Activity{What: cut}
	for _, receipt := range receipts {
		if receipt.Cut != "" {
			a.Count, a.Notification, a.Reason = a.Count+1, receipt.ID, receipt.Cut
		}
	}
	for _, r := range s.byParty.Rows(owner) {
		if from := find(r.Sources, func(from source) bool { return channels.Within(channel, from.Channel) }); from != nil {
			a.Source = from.Channel
			s.journal(r.key()).note(a)
		}
	}
	s.tell(ctx, owner, "forwarding.cut", channel, wire.Notice{Owner: owner, Channel: channel, Reason: a.Reason})
}

// tell posts on a party's inbox, unless it was told the same of a topic a short while ago.
func (s *Service) tell(ctx context.Context, party, label, topic string, notice wire.Notice) {
	now := s.now()
	entry := audit.Entry{ID: fmt.Sprint(label, topic, now.Truncate(tellEvery)), Label: label, At: now, Notice: notice}
	if err := s.config.Trail.Post(ctx, channels.Inbox, entry, party); err != nil {
		s.config.Log.Error("a notice could not be stored", "label", label, "party", party, "error", err)
	}
}

// tellFailing tells a rule's party of a place that has been away for a while.
func (s *Service) tellFailing(ctx context.Context, r *rule, place, cause string) {
	s.tell(ctx, r.Party, "forwarding.failing", keyOf(r.Spec.Name, place), wire.Notice{Rule: r.Spec.Name, Reason: place + ": " + cause})
}

package federation

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/await"
)

// longestPoll stays under the idle time-outs of common proxies.
const longestPoll = 25 * time.Second

// following is how far this router has come in a peer's standings.
type following struct {
	after   string
	current bool // the last poll left nothing to fetch

	// unlisted, while all are being listed, are the mirrors that have yet to come by.
	unlisted map[string]bool
}

// follow keeps the mirrors of one peer up to date until ctx ends.
func (s *Service) follow(ctx context.Context, p *peer) {
	var f following
	for wait := time.Duration(0); ctx.Err() == nil; {
		err := s.poll(ctx, p, &f)
		if err == nil || ctx.Err() != nil {
			wait = 0
			continue
		}
		if problem.KindOf(err) == problem.Conflict && f.after != "" {
			f = following{}
			continue
		}
		if f.current = false; p.contact.failed(err) {
			s.config.Log.Warn("cannot hear from a peer", "peer", p.Name, "cause", err)
		}
		wait = backoff(wait)
		_ = await.Pause(ctx, wait) // the loop looks at ctx
	}
}

// poll takes in one page of standings.
func (s *Service) poll(ctx context.Context, p *peer, f *following) error {
	// After a failure the description is fetched too: it may be the cause.
	if !f.current {
		if err := p.describe(ctx); err != nil {
			return err
		}
	}
	if f.after == "" {
		f.unlisted = s.knownTo(p)
	}
	page, err := s.fetchStandings(ctx, p, f)
	if err != nil {
		return err
	}
	for _, standing := range page.Items {
		if err := s.takeIn(ctx, p, standing); err != nil {
			return err
		}
		delete(f.unlisted, standing.ID)
	}
	wasCurrent := f.current
	if f.after, f.current = page.Next, !page.More; page.More {
		return nil
	}
	for id := range f.unlisted {
		if err := s.takeIn(ctx, p, removed(id)); err != nil {
			return err
		}
		delete(f.unlisted, id)
	}
	return s.heard(ctx, p, wasCurrent)
}

func (s *Service) fetchStandings(ctx context.Context, p *peer, f *following) (page wire.Standings, err error) {
	var wait time.Duration
	if f.current {
		wait = min(longestPoll, s.config.Silence/4)
	}
	ctx, cancel := context.WithTimeout(ctx, wait+callTimeout)
	defer cancel()
	query := url.Values{"after": {f.after}, "wait": {strconv.Itoa(int(wait.Seconds()))}}.Encode()
	answer, err := p.open(ctx, func(r wire.PeerRoutes) string { return r.Standings + "?" + query }, "", request{method: http.MethodGet})
	if err != nil {
		return page, err
	}
	if err = p.read(answer, &page); err == nil && page.Next == "" {
		err = p.trouble("gave standings without next")
	}
	return page, err
}

// knownTo returns the live mirrors that a peer has confirmed, and so must list.
func (s *Service) knownTo(p *peer) map[string]bool {
	known := map[string]bool{}
	for _, sub := range s.mirrors.Rows(p.Name) {
		if sub.Mirror.Told > 0 && !sub.Ended() {
			known[sub.ID] = true
		}
	}
	return known
}

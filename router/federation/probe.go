package federation

import (
	"context"
	"net/http"
	"time"
)

// Contact is how the link to one peer fares.
type Contact struct {
	Peer    string
	Failing bool          // the last poll for its decisions failed
	Silence time.Duration // since it was heard
}

// Contacts returns one for each peer, and none on a node that leaves the polling to another.
func (s *Service) Contacts() []Contact {
	if !s.following.Load() {
		return nil
	}
	contacts := make([]Contact, len(s.peers))
	for i, p := range s.peers {
		heardAt, trouble := p.contact.state()
		contacts[i] = Contact{p.Name, trouble != "", s.now().Sub(heardAt)}
	}
	return contacts
}

// Probe fetches and checks a peer's description as a router would, through the
// transport that watch makes of the peer's, and returns the peer's id. Of the
// config it needs only Issuer, Guard and Due.
func Probe(ctx context.Context, c PeerConfig, config Config, watch func(http.RoundTripper) http.RoundTripper) (string, error) {
	p, err := newPeer(c, &config)
	if err != nil {
		return "", err
	}
	p.client.Transport = watch(p.client.Transport)
	if err := p.fetchDescription(ctx); err != nil {
		return "", err
	}
	return p.described.Load().ID, nil
}

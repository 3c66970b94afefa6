// Package signin turns a one-time link, or a provider's word, into a sign-in to
// the console.
//
// A sign-in is an ordinary access token of the router's, so whatever ends a
// token ends it, on every node. A link is stored as a hash, and is deleted by
// compare-and-set when it is used, so it works once in a whole cluster.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/login"
)

// LinkPath is where a link leads, below the router's URL.
const LinkPath = "/sign-in/link"

const (
	defaultLinkLife = 15 * time.Minute
	maxLinkLife     = 24 * time.Hour

	call                = "authentication.console"
	ruleLink authz.Rule = "a console link must be unused, and within its time"
)

// link is the stored form of a link that has not been used.
type link struct {
	Party     string    `json:"party"`
	Operator  bool      `json:"operator,omitzero"`
	KeyID     string    `json:"keyID"` // behind the token that asked for it
	MadeAt    time.Time `json:"madeAt"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Service signs parties in.
type Service struct {
	desk  *login.Desk
	links *broker.Table[link]
	life  time.Duration
}

// New declares the table. A sign-in lasts for life.
func New(state *broker.State, desk *login.Desk, life time.Duration) *Service {
	return &Service{desk: desk, links: broker.NewTable[link](state, "consolelink"), life: life}
}

func hash(code string) string {
	sum := sha256.Sum256([]byte(code))
	return hex.EncodeToString(sum[:])
}

// NewLink is for operators. The code is in the URL's fragment, which a browser
// sends to nobody, so no log has it and no fetch of the link uses it up.
func (s *Service) NewLink(ctx context.Context, caller authz.Caller, in wire.NewConsoleLink) (wire.ConsoleLink, error) {
	life, now, code := cmp.Or(time.Duration(in.ValidFor), defaultLinkLife), s.desk.Now().UTC(), rand.Text()
	if err := authz.CheckParty(in.Party); err != nil {
		return wire.ConsoleLink{}, problem.In("party", "%v", err)
	}
	if life > maxLinkLife {
		return wire.ConsoleLink{}, problem.In("validFor", "use at most 24h")
	}
	for key, old := range s.links.From("") {
		if !now.Before(old.ExpiresAt) {
			if err := s.links.Delete(ctx, key); err != nil {
				return wire.ConsoleLink{}, err
			}
		}
	}
	made := &link{Party: in.Party, Operator: in.Operator, KeyID: caller.KeyID, MadeAt: now, ExpiresAt: now.Add(life)}
	if _, err := s.links.Update(ctx, hash(code), func(*link) (*link, error) { return made, nil }); err != nil {
		return wire.ConsoleLink{}, err
	}
	s.record(ctx, "console.linkMade", caller.Party, s.desk.Registry.Canonical(in.Party), in.Operator)
	return wire.ConsoleLink{URL: s.desk.Registry.URL + LinkPath + "?as=" + url.QueryEscape(in.Party) + "#" + code, ExpiresAt: made.ExpiresAt}, nil
}

// ByLink uses up the link that was made for a party, and returns a token.
func (s *Service) ByLink(ctx context.Context, party, code string) (token string, err error) {
	var used *link
	_, err = s.links.Update(ctx, hash(code), func(stored *link) (*link, error) {
		if used = stored; stored == nil || stored.Party != party || !s.desk.Now().Before(stored.ExpiresAt) {
			s.desk.Trail.Count(call, string(ruleLink))
			return nil, ruleLink.Refuse("this link has been used, has expired or is not whole; ask the router's operator for a new one")
		}
		return nil, nil
	})
	if err != nil {
		return "", err
	}
	// As a token of the moment at which it was made, it falls with the party's others.
	return s.ByProof(ctx, &authz.Proof{
		Caller:    authz.Caller{Party: party, Operator: used.Operator, TokenID: hash(code), KeyID: used.KeyID, IssuedAt: used.MadeAt},
		SpeaksFor: func(string) bool { return true },
	})
}

// ByProof returns a token for whom a provider has just vouched for.
func (s *Service) ByProof(ctx context.Context, proof *authz.Proof) (token string, err error) {
	caller, err := s.desk.Admit(ctx, call, proof)
	if err != nil {
		return "", err
	}
	s.record(ctx, "console.signedIn", caller.Party, caller.Party, caller.Operator)
	return s.desk.Issuer.Token(proof.Caller.Party, s.life, caller.Operator)
}

func (s *Service) record(ctx context.Context, label, by, party string, operator bool) {
	notice := wire.Notice{By: by, Party: party}
	if operator {
		notice.Role = "operator"
	}
	s.desk.Trail.Record(ctx, label, notice, party, s.desk.Trail.Router)
}

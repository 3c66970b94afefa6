// Package authz establishes who is calling.
//
// It holds the router's signing keys, its built-in token issuer, and the
// Verifier of access tokens. A token of one type never passes as another, and
// an access token's expiry is checked on every use, without leeway. Everything
// here is safe for concurrent use, and only a Provider does I/O.
package authz

import (
	"strings"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
)

// Caller is the party behind a call, as its credential proves.
type Caller struct {
	Party    string
	Operator bool

	// Alias is the id that the token gives, if that is not Party.
	Alias string

	TokenID  string    // set for every token, and for no other credential
	KeyID    string    // of the router's key, if that signed the token
	IssuedAt time.Time // at the earliest; zero if the token does not say
	Expires  time.Time

	// Peer names the router that is calling, on the routes that are for routers.
	Peer string

	// Channel is set when the credential may only publish, on this channel and its daughters.
	Channel string
}

// MaxTokenID is the most bytes in a TokenID.
const MaxTokenID = 200

const (
	maxPartyBytes    = 200
	partyPunctuation = ".:-_@+=~"
)

// CheckParty returns a problem unless id can name a party. An id that passes
// needs no escaping as one segment of a URL's path.
func CheckParty(id string) error {
	switch {
	case id == "":
		return problem.Invalid.New("the party id is empty; give one such as EU.EORI.NL000000001")
	case len(id) > maxPartyBytes:
		return problem.Invalid.New("the party id has %d bytes; use at most %d", len(id), maxPartyBytes)
	case id == "." || id == "..":
		return problem.Invalid.New("%q cannot be a party id; give one such as EU.EORI.NL000000001", id)
	}
	for _, r := range id {
		if !inPartyID(r) {
			return problem.Invalid.New("the party id %q holds %q; use only ASCII letters, digits and any of %s", id, r, partyPunctuation)
		}
	}
	return nil
}

// inPartyID admits only ASCII, so that no party can pose as another with a
// letter that looks the same.
func inPartyID(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
		strings.ContainsRune(partyPunctuation, r)
}

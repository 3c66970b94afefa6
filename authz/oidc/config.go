package oidc

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// Config is what the operator says of one provider.
type Config struct {
	// Issuer is the iss of its tokens, under which its discovery document lies.
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`

	// PartyClaim names the claim that holds the party's id; sub if empty.
	PartyClaim string `json:"partyClaim"`

	// Parties are the ids that it may speak for.
	Parties authz.Mandate `json:"parties"`

	// Console, if set, lets the provider's users sign in to the console.
	Console *Client `json:"console"`
}

// UnmarshalText reads and checks a JSON object.
func (c *Config) UnmarshalText(text []byte) error {
	if jsontext.Value(text).Kind() != '{' {
		return errors.New(`give an object such as {"issuer":"https://id.example/realms/port","audience":"bdi-router","parties":["NLNHR.*"]}`)
	}
	type fields Config
	if err := wire.Decode(text, (*fields)(c)); err != nil {
		return err
	}
	return c.check()
}

func (c *Config) check() error {
	switch u, err := url.Parse(c.Issuer); {
	case err != nil || u.Host == "" || u.User != nil || strings.ContainsAny(c.Issuer, "?#"):
		return errors.New("issuer: give the URL that is the iss of the provider's tokens, such as https://id.example/realms/port")
	case u.Scheme != "https" && !onLoopback(u):
		return errors.New("issuer: use https; plain http is for loopback alone")
	case c.Audience == "":
		return errors.New("audience: give the aud that the provider puts in tokens for this router")
	case c.Console != nil && c.Console.ID == "":
		return errors.New("console.clientId: give the id under which the provider knows the console")
	}
	return c.Parties.Check()
}

func onLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}

func (c *Config) claim() string { return cmp.Or(c.PartyClaim, "sub") }

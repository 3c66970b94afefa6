package oidc

import (
	"cmp"
	"errors"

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
	type fields Config
	err := authz.ReadSetting(text, (*fields)(c), `{"issuer":"https://id.example/realms/port","audience":"bdi-router","parties":["NLNHR.*"]}`)
	return cmp.Or(err, c.check())
}

func (c *Config) check() error {
	switch err := authz.CheckBaseURL("issuer", c.Issuer, "the URL that is the iss of the provider's tokens, such as https://id.example/realms/port"); {
	case err != nil:
		return err
	case c.Audience == "":
		return errors.New("audience: give the aud that the provider puts in tokens for this router")
	case c.Console != nil && c.Console.ID == "":
		return errors.New("console.clientId: give the id under which the provider knows the console")
	}
	return c.Parties.Check()
}

func (c *Config) claim() string { return cmp.Or(c.PartyClaim, "sub") }

package registers

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/ishare"
)

// Settings are the operator's. Each field is a flag of serve.
type Settings struct {
	ISHAREParty string `name:"ishare-party" placeholder:"ID" help:"The router's own iSHARE party id."`
	ISHARECert  string `name:"ishare-cert" placeholder:"FILE" help:"Its certificate chain in PEM, the root last."`
	ISHAREKey   string `name:"ishare-key" placeholder:"FILE" help:"Its private key, in PEM."`

	AssociationURL     string `name:"association-url" placeholder:"URL" help:"The Association Register, which also turns on iSHARE login."`
	AssociationParty   string `placeholder:"ID" help:"Its party id."`
	AssociationCert    string `placeholder:"FILE" help:"The certificates that may sign its answers, in PEM."`
	AssociationVersion int    `default:"2" help:"The version of iSHARE that it speaks: 2 or 3."`
	Dataspace          string `placeholder:"ID" help:"The data space whose members and Authorization Registers count."`

	AuthorizationRegisters []AuthorizationRegister `name:"authorization-register" sep:"none" placeholder:"JSON" help:"An owner's Authorization Register, in place of the one that the Association Register names."`
	AccessSubject          string                  `default:"{party}" help:"Who a delegation is for, from {party}, {owner} and {channel}."`

	Lookups []Lookup `name:"lookup" sep:"none" placeholder:"JSON" help:"Another register to ask, such as one of reputation or qualification."`

	RegisterTimeout time.Duration `default:"5s" help:"How long the registers may take to answer."`
	RegisterCache   time.Duration `default:"30s" help:"How long an answer is remembered, at most."`
}

// AuthorizationRegister is where an owner keeps its delegations.
type AuthorizationRegister struct {
	Owner   string `json:"owner"`
	Party   string `json:"party"`
	URL     string `json:"url"`
	Version int    `json:"version"` // zero: the Association Register's
}

// UnmarshalText reads a JSON object.
func (a *AuthorizationRegister) UnmarshalText(text []byte) error {
	type fields AuthorizationRegister
	return wire.Decode(text, (*fields)(a))
}

// Lookup is a register that answers a GET with JSON.
type Lookup struct {
	Name    string            `json:"name"`
	URL     string            `json:"url"` // with {party}, {owner} and {channel}
	Headers map[string]string `json:"headers"`
	OAuth2  *wire.SinkOAuth2  `json:"oauth2"`
	ISHARE  *ISHARELogin      `json:"ishare"`
	JWT     *SignedAnswer     `json:"jwt"`
}

// UnmarshalText reads a JSON object.
func (l *Lookup) UnmarshalText(text []byte) error {
	type fields Lookup
	return wire.Decode(text, (*fields)(l))
}

// ISHARELogin gets a look-up's token with the router's iSHARE identity.
type ISHARELogin struct {
	Party    string `json:"party"`
	TokenURL string `json:"tokenUrl"`
}

// SignedAnswer says that a look-up answers with a JWT, whose claims are the answer.
type SignedAnswer struct {
	Key      string `json:"key"`   // a PEM file of public keys or certificates
	Field    string `json:"field"` // of the JSON object that holds the JWT, if it is not the whole body
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`
}

// Configured reports whether the operator has begun to set up a register.
func (s *Settings) Configured() bool {
	return s.ISHAREParty+s.ISHARECert+s.ISHAREKey+s.AssociationURL+s.AssociationParty+s.AssociationCert+s.Dataspace != "" ||
		len(s.AuthorizationRegisters)+len(s.Lookups) > 0
}

// identity returns nil if the router has none.
func (s *Settings) identity() (*ishare.Identity, error) {
	if s.ISHAREParty == "" {
		return nil, nil
	}
	identity, err := ishare.LoadIdentity(s.ISHAREParty, s.ISHARECert, s.ISHAREKey)
	if err != nil {
		return nil, fmt.Errorf("--ishare-cert and --ishare-key: %w", err)
	}
	return identity, nil
}

// faults collects all that is wrong with the settings.
type faults []error

func (f *faults) refuse(wrong bool, format string, args ...any) {
	if wrong {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

func (f *faults) checkParty(name, id string) {
	err := authz.CheckParty(id)
	f.refuse(err != nil, "%s: %v", name, err)
}

// checkURL does not quote the URL, which may hold a secret.
func (f *faults) checkURL(name, raw string) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || u.User != nil {
		f.refuse(true, "%s must be of the form https://host/path", name)
		return
	}
	f.refuse(!authz.Confidential(u), "%s must use https, unless it is on loopback", name)
}

func (f *faults) checkTemplate(name, template string) {
	f.refuse(strings.ContainsAny(fill(template, Question{}), "{}"), "%s may hold only {party}, {owner} and {channel} between braces", name)
}

// fill puts a question's values into a template.
func fill(template string, q Question) string {
	return strings.NewReplacer("{party}", q.Consumer, "{owner}", q.Owner, "{channel}", q.Channel).Replace(template)
}

func (s *Settings) check() error {
	var f faults
	f.refuse(s.RegisterTimeout <= 0, "--register-timeout must be more than zero")
	f.refuse(s.RegisterCache < 0, "--register-cache must not be negative")
	if s.ISHAREParty+s.ISHARECert+s.ISHAREKey != "" {
		f.checkParty("--ishare-party", s.ISHAREParty)
		f.refuse(s.ISHARECert == "" || s.ISHAREKey == "", "give --ishare-party, --ishare-cert and --ishare-key together")
		f.refuse(s.AssociationURL == "" && len(s.Lookups) == 0, "iSHARE login needs --association-url")
	}
	if s.AssociationURL+s.AssociationParty+s.AssociationCert+s.Dataspace != "" || len(s.AuthorizationRegisters) > 0 {
		s.checkAssociation(&f)
	}
	names := map[string]bool{wire.AssociationRegister: true, wire.AuthorizationRegister: true}
	for _, l := range s.Lookups {
		name := fmt.Sprintf("--lookup %q:", l.Name)
		f.refuse(names[l.Name], "%s that name is taken", name)
		f.refuse(l.ISHARE != nil && s.ISHAREParty == "", "%s ishare needs --ishare-party, --ishare-cert and --ishare-key", name)
		names[l.Name] = true
		l.check(&f, name)
	}
	return errors.Join(f...)
}

func (s *Settings) checkAssociation(f *faults) {
	if s.AssociationURL == "" {
		f.refuse(true, "--association-party, --association-cert, --dataspace and --authorization-register need --association-url")
		return
	}
	f.checkURL("--association-url", s.AssociationURL)
	f.checkParty("--association-party", s.AssociationParty)
	f.refuse(s.AssociationCert == "", "--association-url needs --association-cert, as the register cannot vouch for itself")
	f.refuse(s.ISHAREParty == "", "--association-url needs --ishare-party, --ishare-cert and --ishare-key, to log in with")
	f.refuse(s.AssociationVersion != 2 && s.AssociationVersion != 3, "--association-version must be 2 or 3")
	f.checkTemplate("--access-subject", s.AccessSubject)
	f.refuse(!strings.Contains(s.AccessSubject, "{party}"), "--access-subject must hold {party}, or one delegation would serve every consumer")

	owners := map[string]bool{}
	for _, a := range s.AuthorizationRegisters {
		name := fmt.Sprintf("--authorization-register of %q:", a.Owner)
		f.checkParty(name+" owner", a.Owner)
		f.checkParty(name+" party", a.Party)
		f.checkURL(name+" url", a.URL)
		f.refuse(a.Version != 0 && a.Version != 2 && a.Version != 3, "%s version must be 2 or 3", name)
		f.refuse(owners[a.Owner], "%s that owner has one already", name)
		owners[a.Owner] = true
	}
}

// lookupName can follow a dot in CEL.
var lookupName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,39}$`)

func (l *Lookup) check(f *faults, name string) {
	f.refuse(!lookupName.MatchString(l.Name), "%s name must be a letter and then up to 39 letters, digits or _", name)
	f.checkURL(name+" url", l.URL) // no brace passes for part of a host, so no party chooses that
	f.checkTemplate(name+" url", l.URL)
	for header, value := range l.Headers {
		f.refuse(!httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(value), "%s the header %q is not valid in HTTP", name, header)
	}
	f.refuse(l.OAuth2 != nil && l.ISHARE != nil, "%s give oauth2 or ishare, not both", name)
	if l.OAuth2 != nil {
		f.checkURL(name+" oauth2.tokenUrl", l.OAuth2.TokenURL)
		f.refuse(l.OAuth2.ClientID == "" || l.OAuth2.ClientSecret == "", "%s oauth2 needs clientId and clientSecret", name)
	}
	if l.ISHARE != nil {
		f.checkURL(name+" ishare.tokenUrl", l.ISHARE.TokenURL)
		f.checkParty(name+" ishare.party", l.ISHARE.Party)
	}
	f.refuse(l.JWT != nil && l.JWT.Key == "", "%s jwt needs key, a PEM file with the register's public key", name)
}

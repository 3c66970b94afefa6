package login

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/authz/ishare"
)

// Attempt is a login as it came.
type Attempt struct {
	Form          url.Values
	Authorization string // the header
	Address       string // the caller's
}

func (a Attempt) checkGrant() *Refusal {
	for _, name := range []string{"grant_type", "scope", "client_id", "client_secret", "client_assertion_type", "client_assertion"} {
		if len(a.Form[name]) > 1 {
			return refuse(invalidRequest, name+" must be given once")
		}
	}
	switch a.Form.Get("grant_type") {
	case "client_credentials":
		return nil
	case "":
		return refuse(invalidRequest, "grant_type is missing; post a form with grant_type=client_credentials")
	}
	return refuse("unsupported_grant_type", "grant_type must be client_credentials")
}

// secret reads client credentials from the header or from the form.
func (a Attempt) secret() (client, secret string, refused *Refusal) {
	if refused = a.checkGrant(); refused != nil {
		return "", "", refused
	}
	client, secret = a.Form.Get("client_id"), a.Form.Get("client_secret")
	if scheme, encoded, _ := strings.Cut(a.Authorization, " "); strings.EqualFold(scheme, "Basic") {
		inForm, twice := client, secret != ""
		if client, secret = readBasic(encoded); twice || cmp.Or(inForm, client) != client {
			return "", "", refuse(invalidRequest, "the client must be named in the Authorization header or in the form, not in both")
		}
	}
	if client == "" || secret == "" {
		return "", "", refuse(InvalidClient, "client_id and client_secret must be given, in the form or by Basic authentication")
	}
	return client, secret, nil
}

// readBasic cuts at the last colon, since a party id may hold some and a secret
// does not. RFC 6749 has clients escape the id, which many do not; so a plus
// stays a plus, as no id holds a space.
func readBasic(encoded string) (client, secret string) {
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	at := bytes.LastIndexByte(pair, ':')
	if err != nil || at < 0 {
		return "", ""
	}
	client, _ = url.PathUnescape(string(pair[:at])) // empty if it is badly escaped
	secret, _ = url.PathUnescape(string(pair[at+1:]))
	return client, secret
}

// assertion reads the form of an iSHARE login.
func (a Attempt) assertion() (client, assertion string, refused *Refusal) {
	client, assertion = a.Form.Get("client_id"), a.Form.Get("client_assertion")
	switch refused = a.checkGrant(); {
	case refused != nil:
	case !slices.Contains(strings.Fields(a.Form.Get("scope")), "iSHARE"):
		refused = refuse("invalid_scope", "scope must have iSHARE")
	case a.Form.Get("client_assertion_type") != ishare.AssertionType:
		refused = refuse(invalidRequest, "client_assertion_type must be "+ishare.AssertionType)
	case assertion == "":
		refused = refuse(invalidRequest, "client_assertion must be given")
	case authz.CheckParty(client) != nil:
		refused = refuse(invalidRequest, "client_id must be a party id")
	}
	return client, assertion, refused
}

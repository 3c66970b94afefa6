package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/datadir"
)

// ownTokenLife is for the token that a command makes itself.
const ownTokenLife = time.Minute

// operatorFolder goes in a command whose subcommands embed operatorConnection.
// The two stand apart so that only --data is a key of the configuration file.
type operatorFolder struct{ dataFolder }

// ProvideFolder is called by kong.
func (f *operatorFolder) ProvideFolder() (*operatorFolder, error) { return f, nil }

// operatorConnection reaches a router with an operator's token if it is given
// one, and otherwise through the data folder if that is there.
type operatorConnection struct{ connection }

// ProvideRemote is called by kong for a Run method that takes one.
func (c *operatorConnection) ProvideRemote(folder *operatorFolder) (*remote, error) {
	if c.hasOperatorToken() || !datadir.Exists(folder.Data) {
		return c.byURL(folder)
	}
	return c.byFolder(folder, func(dir *datadir.Dir) error {
		return fmt.Errorf("no router runs on the data folder %s, or it is still starting; start `bdi-router serve` first, or read its log", dir.Path())
	})
}

func (c *operatorConnection) hasOperatorToken() bool {
	return authz.ClaimsOperator(strings.TrimSpace(c.Token))
}

func (c *operatorConnection) byURL(folder *operatorFolder) (*remote, error) {
	if c.Token == "" && c.ClientID == "" {
		return nil, fmt.Errorf("there is no data folder at %s and no token; give the --data of `serve`, "+
			"or set BDI_ROUTER_URL, and BDI_ROUTER_TOKEN to one from `bdi-router token PARTY --operator`", folder.Data)
	}
	return c.connection.ProvideRemote()
}

// byFolder returns the router that runs on the folder, to be called in its own
// name. If none runs, it returns nil and the error of otherwise.
func (c *operatorConnection) byFolder(folder *operatorFolder, otherwise func(*datadir.Dir) error) (*remote, error) {
	dir, err := datadir.Open(folder.Data, os.Stderr)
	if err != nil {
		return nil, err
	}
	address, err := dir.Reach(func() error { return otherwise(dir) })
	if address == nil {
		return nil, err
	}
	issuer := authz.NewIssuer(dir.RouterID, dir.Keys, time.Now)
	direct := &http.Transport{TLSClientConfig: pinned(address.Certificate), ResponseHeaderTimeout: ownTokenLife}
	router, err := client.New(address.URL, ownTokens{issuer}, client.WithTransport(direct))
	if err != nil {
		return nil, err
	}
	return &remote{router, c.JSON}, nil
}

// ownTokens makes a token for each call, as a command may outlast any one.
type ownTokens struct{ issuer *authz.Issuer }

func (o ownTokens) Token() (*oauth2.Token, error) {
	token, err := o.issuer.Token(o.issuer.ID(), ownTokenLife, true)
	return &oauth2.Token{AccessToken: token}, err
}

// pinned trusts one certificate, whatever names it has.
func pinned(certificate []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
			return errors.New("the certificate is not that of the data folder's router")
		}
		return nil
	}}
}

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/bdi-router/bdi-router/api/client"
	"github.com/bdi-router/bdi-router/authz/ishare"
)

type followCommand struct {
	connection
	ID     string `arg:"" help:"The subscription."`
	Cursor string `arg:"" help:"The notification's cursor, which tail --json shows."`

	SourceCA string `name:"source-ca" env:"BDI_ROUTER_SOURCE_CA" placeholder:"FILE" help:"Authorities to trust for the source in place of the system's, in PEM."`

	IShareParty string `group:"iSHARE" and:"ishare" name:"ishare-party" env:"BDI_ROUTER_FOLLOW_ISHARE_PARTY" placeholder:"PARTY" help:"Your party, for a source that asks for an iSHARE login."`
	IShareCert  string `group:"iSHARE" and:"ishare" name:"ishare-cert" env:"BDI_ROUTER_FOLLOW_ISHARE_CERT" placeholder:"FILE" help:"Its certificate chain, in PEM."`
	IShareKey   string `group:"iSHARE" and:"ishare" name:"ishare-key" env:"BDI_ROUTER_FOLLOW_ISHARE_KEY" placeholder:"FILE" help:"Its private key, in PEM."`
}

func (c *followCommand) Run(ctx context.Context, r *remote) error {
	how, err := c.following()
	if err != nil {
		return err
	}
	answer, err := r.Follow(ctx, c.ID, c.Cursor, how)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if _, err := io.Copy(os.Stdout, answer.Body); err != nil {
		return fmt.Errorf("the data is incomplete: %w", err)
	}
	return nil
}

func (c *followCommand) following() (how client.Following, err error) {
	if c.SourceCA != "" {
		authorities, err := readAuthorities(c.SourceCA)
		if err != nil {
			return how, fmt.Errorf("--source-ca: %w", err)
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig, how.Transport = &tls.Config{RootCAs: authorities}, transport
	}
	if c.IShareParty != "" {
		how.IShare, err = ishare.LoadIdentity(c.IShareParty, c.IShareCert, c.IShareKey)
	}
	return how, err
}

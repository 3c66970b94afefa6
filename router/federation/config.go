package federation

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/bdi-router/bdi-router/authz"
)

// PeerConfig is what the operator says of another router.
type PeerConfig struct {
	URL     string        `json:"url"`
	Parties authz.Mandate `json:"parties"`

	// Name ties subscriptions to the peer, so that its URL can change. It is the URL if empty.
	Name string `json:"name"`

	// ID, if set, is the only id that the peer may give itself.
	ID string `json:"id"`

	// CA is a PEM file with the authorities to trust in place of the system's.
	CA string `json:"ca"`
}

// UnmarshalText reads and checks a JSON object.
func (c *PeerConfig) UnmarshalText(text []byte) error {
	type fields PeerConfig
	err := authz.ReadSetting(text, (*fields)(c), `{"name":"port","url":"https://router.port.example","parties":["EU.EORI.NL000000001"]}`)
	return cmp.Or(err, c.check())
}

func (c *PeerConfig) check() error {
	return cmp.Or(authz.CheckBaseURL("url", c.URL, "the other router's URL, such as https://router.port.example"), c.Parties.Check())
}

func (c *PeerConfig) tls() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA == "" {
		return settings, nil
	}
	pem, err := os.ReadFile(c.CA)
	if err != nil {
		return nil, fmt.Errorf("ca: %w", err)
	}
	if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca: %s holds no certificate in PEM", c.CA)
	}
	return settings, nil
}

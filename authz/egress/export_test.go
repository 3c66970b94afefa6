package egress

import (
	"crypto/tls"
	"net/http"
)

// ClientWith is HTTPClient with other TLS settings, unless they are nil.
func (g *Guard) ClientWith(settings *tls.Config) *http.Client {
	client := g.HTTPClient()
	if settings != nil {
		client.Transport = cappedTransport{g.Transport(settings)}
	}
	return client
}

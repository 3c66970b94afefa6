package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/valyala/fasthttp"

	"github.com/bdi-router/bdi-router/api/wire"
)

const verifyEvery = 100

// webhooks are sinks on one listener, each with its number as its path.
type webhooks struct {
	*tally
	delay time.Duration // before each answer

	address   string
	authority string // in PEM; empty without TLS

	verifiers []atomic.Pointer[standardwebhooks.Webhook]
	requests  atomic.Int64
}

// webhooks starts so many sinks, which take delay over each request.
func (g *rig) webhooks(count int, delay time.Duration) (*webhooks, error) {
	marker := notificationMarker
	if g.sender != routerName {
		marker = eventMarker // a baseline passes events on as they are
	}
	w := &webhooks{tally: g.tally(count, marker), delay: delay, verifiers: make([]atomic.Pointer[standardwebhooks.Webhook], count)}
	listener, err := w.listen(g.TLS)
	if err != nil {
		return nil, err
	}
	server := &fasthttp.Server{Handler: w.serve, NoDefaultServerHeader: true, NoDefaultDate: true, NoDefaultContentType: true}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	g.closers = append(g.closers, func() error {
		_ = listener.Close() // the connections end when their sender does
		return <-served
	})
	return w, nil
}

func (w *webhooks) listen(secure bool) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if w.address = listener.Addr().String(); !secure {
		return listener, nil
	}
	certificate, err := selfSigned()
	if err != nil {
		listener.Close()
		return nil, err
	}
	w.authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), nil
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// trusting returns a client's settings for a sink, or nil if that has no TLS.
func trusting(sink wire.Sink) *tls.Config {
	if sink.TLS == nil {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(sink.TLS.CA))
	return &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
}

func (w *webhooks) serve(c *fasthttp.RequestCtx) {
	n, err := strconv.Atoi(string(c.RequestURI()[1:]))
	if err != nil || n < 0 || n >= len(w.inboxes) {
		c.SetStatusCode(http.StatusNotFound)
		return
	}
	time.Sleep(w.delay)
	if w.requests.Add(1)%verifyEvery == 1 {
		w.verify(n, &c.Request)
	}
	w.receive(n, c.PostBody())
	c.SetStatusCode(http.StatusNoContent)
}

func (w *webhooks) verify(n int, request *fasthttp.Request) {
	verifier := w.verifiers[n].Load()
	if verifier == nil {
		return // the ceiling does not sign
	}
	header := http.Header{}
	for name, value := range request.Header.All() {
		header.Add(string(name), string(value))
	}
	if w.signatures.Add(1); verifier.Verify(request.Body(), header) != nil {
		w.badSignatures.Add(1)
	}
}

func (w *webhooks) sink(n int) wire.Sink {
	if w.authority == "" {
		return wire.Sink{Type: wire.Webhook, URL: fmt.Sprintf("http://%s/%d", w.address, n)}
	}
	return wire.Sink{Type: wire.Webhook, URL: fmt.Sprintf("https://%s/%d", w.address, n), TLS: &wire.SinkTLS{CA: w.authority}}
}

// expect has a sink check signatures against a secret.
func (w *webhooks) expect(n int, secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	w.verifiers[n].Store(verifier)
	return err
}

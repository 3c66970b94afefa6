// Package client calls a bdi-router over HTTP.
//
// A Client is safe for concurrent use, and keeps its connections: make one and
// share it. A refusal is a [*problem.Problem], whose RetryAfter says when to
// try again; any other error means that no answer came, so the call may or may
// not have taken effect. Only [Client.Tail], [Client.TailPages] and
// [Client.AwaitOperation] repeat calls by themselves. Redirects are never
// followed, so a token goes to the router alone.
package client

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const (
	pooledConnections = 256

	// answerTimeout is well above the longest wait that a reading can ask for.
	answerTimeout = 2 * time.Minute
)

// Client calls one router as one party.
type Client struct {
	url         string
	tokens      oauth2.TokenSource
	http        *http.Client
	onReconnect func(cause error)
}

// An Option changes how a client connects.
type Option func(*Client)

// WithTLS sets the authorities to trust, and a certificate for a proxy that wants one.
func WithTLS(config *tls.Config) Option { return WithTransport(newTransport(config)) }

// WithTransport replaces the pool of connections, such as to trace calls or
// to share one pool among parties. It takes the place of WithTLS.
func WithTransport(transport http.RoundTripper) Option {
	return func(c *Client) { c.http.Transport = transport }
}

// OnReconnect has a tail call tell, once for each time that it loses the router.
func OnReconnect(tell func(cause error)) Option {
	return func(c *Client) { c.onReconnect = tell }
}

// New returns a client of the router at routerURL, and makes no call yet. Get
// tokens from [Token] or [Credentials]; nil suits the calls that need none.
func New(routerURL string, tokens oauth2.TokenSource, options ...Option) (*Client, error) {
	u, err := url.Parse(routerURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(routerURL, "?#") {
		return nil, errors.New("write the router's URL as in https://router.example, with no user, query or fragment")
	}
	return newClient(routerURL, tokens, options), nil
}

func newClient(routerURL string, tokens oauth2.TokenSource, options []Option) *Client {
	c := &Client{url: strings.TrimRight(routerURL, "/"), tokens: tokens, onReconnect: func(error) {}, http: &http.Client{
		Transport:     newTransport(nil),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, apply := range options {
		apply(c)
	}
	return c
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		MaxIdleConnsPerHost: pooledConnections, IdleConnTimeout: 90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second, ExpectContinueTimeout: time.Second, ResponseHeaderTimeout: answerTimeout,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
}

// URL is the router's, without a slash at the end.
func (c *Client) URL() string { return c.url }

// Close closes the connections that are idle. The client can still be used.
func (c *Client) Close() { c.http.CloseIdleConnections() }

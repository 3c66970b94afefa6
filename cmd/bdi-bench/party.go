package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"

	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	callTimeout = 5 * time.Minute
	jsonType    = "application/json"
)

// newClient returns one that never makes a call wait for a connection.
func newClient(address string, secure *tls.Config) *fasthttp.HostClient {
	return &fasthttp.HostClient{
		Addr: address, IsTLS: secure != nil, TLSConfig: secure,
		MaxConns: 1 << 16, MaxIdleConnDuration: 30 * time.Second, ReadTimeout: callTimeout,
		// A second attempt would hide a failure, and could publish twice.
		MaxIdemponentCallAttempts: 1,
	}
}

// party makes calls to one server.
type party struct {
	http  *fasthttp.HostClient
	token string
	key   string // for idempotency; empty for none
}

// refusal is an answer that is no success.
type refusal struct {
	status     int
	retryAfter bool
	body       string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %.500s", r.status, r.body) }

// overload reports whether it is the proper answer to too much work.
func (r *refusal) overload() bool {
	return r.retryAfter && (r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable)
}

// call makes a request that must succeed, and decodes its answer unless that is nil.
func (p *party) call(method, path, contentType string, body []byte, answer any) error {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.Header.SetMethod(method)
	host, _, _ := strings.Cut(p.http.Addr, ",") // the first node of a cluster
	request.Header.SetHost(host)
	request.SetRequestURI(path)
	if p.http.IsTLS {
		request.URI().SetScheme("https")
	}
	if p.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	if p.key != "" {
		request.Header.Set("Idempotency-Key", p.key)
	}
	request.Header.SetContentType(contentType)
	request.SetBodyRaw(body)
	if err := p.http.Do(request, response); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	if response.StatusCode() >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %w", method, path, &refusal{response.StatusCode(), response.Header.Peek("Retry-After") != nil, string(response.Body())})
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(response.Body(), answer)
}

func (p *party) post(path string, request, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return p.call(http.MethodPost, path, jsonType, body, answer)
}

func channelPath(name string) string { return "/v1/channels/" + ownerID + "/" + name }

func (p *party) createChannel(name string, settings wire.Settings) error {
	settings.LinkTemplate = new("https://terminal.example/events/{eventID}")
	return p.post("/v1/channels", wire.NewChannel{Name: name, Settings: settings}, nil)
}

func (p *party) publish(channel, contentType string, body []byte) (answer wire.Published, err error) {
	err = p.call(http.MethodPost, channelPath(channel)+"/events", contentType, body, &answer)
	return answer, err
}

func (p *party) subscribe(request wire.NewSubscription) (sub wire.Subscription, err error) {
	request.Owner = cmp.Or(request.Owner, ownerID)
	err = p.post("/v1/subscriptions", request, &sub)
	return sub, err
}

// act posts to one of a subscription's actions, such as approve.
func (p *party) act(subscription, action string, request any) error {
	return p.post("/v1/subscriptions/"+subscription+"/"+action, request, nil)
}

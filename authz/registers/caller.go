package registers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/authz/ishare"
)

const (
	maxTokens    = 1024
	maxTokenLife = time.Hour
	renewEarly   = 30 * time.Second // so that no token expires on its way
)

// caller makes the calls to all registers.
type caller struct {
	Config
	identity      *ishare.Identity // nil if the router has none
	open, guarded *http.Client     // for the operator's URLs, and for those that a register names
	tokens        *cache[account, string]

	life    context.Context
	end     context.CancelFunc
	mu      sync.Mutex // orders the start of a call and the end of life
	running sync.WaitGroup
}

func newCaller(config Config, identity *ishare.Identity) *caller {
	c := &caller{
		Config: config, identity: identity, guarded: config.Guard.HTTPClient(),
		open: config.OperatorsGuard.HTTPClient(),
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.tokens = newCache[account, string](c, maxTokens, maxTokenLife)
	return c
}

// start runs a call in the background, within the time-out.
func (c *caller) start(call func(context.Context)) {
	ctx, cancel := context.WithTimeout(c.life, c.RegisterTimeout)
	run := func() {
		defer cancel()
		call(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		go run() // it fails at once
		return
	}
	c.running.Go(run)
}

func (c *caller) close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.running.Wait()
	c.open.CloseIdleConnections()
	c.guarded.CloseIdleConnections()
}

// account says how the router logs in at a register, if it does. A token is
// kept for its account alone.
type account struct {
	client *http.Client
	ishare ishare.Server
	oauth2 *clientcredentials.Config
}

func (c *caller) login(ctx context.Context, a account) (token *oauth2.Token, err error) {
	if a.oauth2 != nil {
		token, err = a.oauth2.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client))
	} else {
		token, err = c.identity.Login(ctx, a.client, a.ishare, c.Now())
	}
	if err == nil {
		return token, nil
	}
	// The error's own text quotes the answer.
	cause := "its answer holds no access_token"
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		cause = statusError(refusal.Response.StatusCode).Error()
	} else if _, ok := errors.AsType[*url.Error](err); ok {
		cause = egress.Cause(err)
	}
	return nil, errors.New("the router could not log in: " + cause)
}

// token returns "" for an account without a login.
func (c *caller) token(ctx context.Context, a account) (string, error) {
	if a.oauth2 == nil && a.ishare.TokenURL == "" {
		return "", nil
	}
	return c.tokens.get(ctx, a, func(ctx context.Context) (string, time.Time, error) {
		token, err := c.login(ctx, a)
		if err != nil {
			return "", time.Time{}, err
		}
		if token.Expiry.IsZero() {
			return token.AccessToken, time.Time{}, nil
		}
		life := time.Until(token.Expiry)
		return token.AccessToken, c.Now().Add(life - min(renewEarly, life/2)), nil
	})
}

// statusError is an answer other than 200.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("it answered %d", int(s)) }

// The two statuses that can be an answer rather than a failure.
const (
	errNotFound   = statusError(http.StatusNotFound)
	errBadRequest = statusError(http.StatusBadRequest)
)

// request is a GET, or a POST if it has a body.
type request struct {
	account
	url     string
	headers map[string]string
	body    []byte
}

// send returns the body of a 200. A register may forget a token early, so a
// 401 is followed by one more login.
func (c *caller) send(ctx context.Context, r request) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		token, err := c.token(ctx, r.account)
		if err != nil {
			return nil, err
		}
		body, err := r.send(ctx, token)
		if !errors.Is(err, statusError(http.StatusUnauthorized)) || token == "" || attempt == 2 {
			return body, err
		}
		c.tokens.drop(r.account, func(held string) bool { return held == token })
	}
}

func (r request) send(ctx context.Context, token string) ([]byte, error) {
	method, header := http.MethodGet, http.Header{"Accept": {"application/json, */*"}}
	if r.body != nil {
		method = http.MethodPost
		header.Set("Content-Type", "application/json")
	}
	for name, value := range r.headers {
		header.Set(name, value)
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	call, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	call.Header = header
	response, err := r.client.Do(call)
	if err != nil {
		return nil, errors.New(egress.Cause(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body) // the client caps it
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, statusError(response.StatusCode)
	case err != nil:
		return nil, errors.New(egress.Cause(err))
	}
	return body, nil
}

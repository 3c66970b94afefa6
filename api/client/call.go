package client

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const maxProblem = 64 << 10

// call makes a request and decodes its answer.
func call[Out any](ctx context.Context, c *Client, r *request) (out Out, err error) {
	err = c.exchange(ctx, r, func(answer *http.Response) error { return json.UnmarshalRead(answer.Body, &out) })
	return out, err
}

// do is call for an answer that has nothing to tell.
func (c *Client) do(ctx context.Context, r *request) error { return c.copyTo(ctx, r, io.Discard) }

func (c *Client) copyTo(ctx context.Context, r *request, to io.Writer) error {
	return c.exchange(ctx, r, func(answer *http.Response) error {
		_, err := io.Copy(to, answer.Body)
		return err
	})
}

// list yields the items of a paged list, and fetches each page when it is reached.
func list[Item any](ctx context.Context, c *Client, first *request) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		r := *first
		for r.query = maps.Clone(first.query); ; {
			page, err := call[wire.List[Item]](ctx, c, &r)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			r.query.Set("after", page.Next)
		}
	}
}

// Collect gathers all that one of the client's iterators yields, up to its first error.
func Collect[Item any](items iter.Seq2[Item, error]) ([]Item, error) {
	var all []Item
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// exchange makes a request, and hands a successful answer to read.
func (c *Client) exchange(ctx context.Context, r *request, read func(*http.Response) error) error {
	built, err := r.build(ctx, c.url)
	if err != nil {
		return err
	}
	if err := c.authorize(built); err != nil {
		return err
	}
	answer, err := c.http.Do(built)
	if err != nil {
		return fmt.Errorf("no answer from the router: %w", err)
	}
	defer answer.Body.Close()
	if answer.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(answer.Body, maxProblem)) // without it, the status tells enough
		return problemOf(answer, body)
	}
	if err := read(answer); err != nil {
		return fmt.Errorf("read the answer of %s%s: %w", c.url, r.path, err)
	}
	return nil
}

// problemOf reads a refusal, which may be a proxy's and not the router's.
func problemOf(answer *http.Response, body []byte) *problem.Problem {
	var p problem.Problem
	if json.Unmarshal(body, &p) != nil || p.Detail == "" {
		p = problem.Problem{Title: http.StatusText(answer.StatusCode), Detail: answer.Request.URL.Host + " answered " + answer.Status}
		if location := answer.Header.Get("Location"); location != "" {
			p.Detail += ", which points to " + location + "; use the router's own URL"
		}
	}
	p.Kind = problem.Kind(answer.StatusCode)
	after := answer.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		p.RetryAfter = max(time.Until(at), 0)
	}
	return &p
}

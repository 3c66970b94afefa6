package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/problem"
)

// smallBody is the most that is sent without asking first, which costs a round trip.
const smallBody = 16 << 10

// request is a call that is yet to be made. Whatever goes wrong in building it
// is kept until then.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         io.Reader
	size         int64 // of a body whose type does not tell it
	err          error
}

// route begins a request. The pattern is as in the router's table of use
// cases, and ids fill its {variables} in order.
func route(pattern string, ids ...string) *request {
	r := &request{query: url.Values{}, header: http.Header{}}
	r.method, pattern, _ = strings.Cut(pattern, " ")
	for _, id := range ids {
		before, rest, _ := strings.Cut(pattern, "{")
		name, after, _ := strings.Cut(rest, "}")
		// No escaping keeps these from being read as another path.
		if id == "" || id == "." || id == ".." {
			r.err = problem.In(name, "%q names nothing", id)
		}
		r.path, pattern = r.path+before+url.PathEscape(id), after
	}
	r.path += pattern
	return r
}

// withJSON sets the body.
func (r *request) withJSON(body any) *request {
	encoded, err := json.Marshal(body)
	if err != nil {
		r.err = fmt.Errorf("encode the request: %w", err)
	}
	r.body = bytes.NewReader(encoded)
	return r.withHeader("Content-Type", "application/json")
}

// withHeader sets a header, unless its value is empty.
func (r *request) withHeader(name, value string) *request {
	if value != "" {
		r.header.Set(name, value)
	}
	return r
}

// withQuery adds those fields of a struct that are set and have a query tag.
func (r *request) withQuery(parameters any) *request {
	value := reflect.ValueOf(parameters)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, v := field.Tag.Get("query"), value.FieldByIndex(field.Index); name != "" && !v.IsZero() {
			r.query.Set(name, fmt.Sprint(v.Interface()))
		}
	}
	return r
}

func (r *request) build(ctx context.Context, routerURL string) (*http.Request, error) {
	if r.err != nil {
		return nil, r.err
	}
	built, err := http.NewRequestWithContext(ctx, r.method, routerURL+r.path, r.body)
	if err != nil {
		return nil, err
	}
	built.URL.RawQuery = r.query.Encode()
	maps.Copy(built.Header, r.header)
	if r.body != nil && built.GetBody == nil {
		// A stream stays its caller's to close, and a large one is not sent only to be refused.
		built.Body, built.ContentLength = io.NopCloser(r.body), r.size
		if r.size <= 0 || r.size > smallBody {
			built.Header.Set("Expect", "100-continue")
		}
	}
	return built, nil
}

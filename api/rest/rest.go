// Package rest is the HTTP door onto the table of use cases.
//
// It holds no rules. A use case's error goes out as RFC 9457 problem details, and
// only a publish key is taken from a URL. A download that fails halfway breaks
// its connection, so that it cannot pass for whole.
package rest

import (
	"compress/gzip"
	"maps"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/channels"
)

// Handler serves every use case at its route.
func Handler(table *api.Table) *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, u := range table.UseCases {
		mux.Handle(u.Route, route{table, u})
		method, path, _ := strings.Cut(u.Route, " ")
		methods[path] = append(methods[path], method)
	}
	paths := http.NewServeMux()
	for path, allowed := range methods {
		paths.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			route{table, &api.UseCase{}}.refuse(w, problem.WrongMethod.New("this path takes %s", strings.Join(allowed, ", ")))
		})
	}
	paths.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		route{table, &api.UseCase{}}.refuse(w, problem.NotFound.New("no such route; /openapi.json lists them"))
	})
	mux.Handle("/", paths)
	return mux
}

type route struct {
	table *api.Table
	*api.UseCase
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := rt.serve(w, r); err != nil {
		rt.refuse(w, err)
	}
}

func (rt route) serve(w http.ResponseWriter, r *http.Request) error {
	caller, err := rt.authenticate(r)
	if err != nil {
		rt.Count(0, err)
		return err
	}
	if rt.Upload {
		r.Body = api.Upload(w, r.Body)
	}
	request, err := rt.request(r)
	if err != nil {
		rt.Count(0, err)
		return err
	}
	if rt.Streams() && strings.Contains(r.Header.Get("Accept"), eventStream) {
		return rt.stream(w, r, caller, request)
	}
	answer, err := rt.table.Call(r.Context(), rt.UseCase, caller, request)
	if err != nil {
		return err
	}
	maps.Copy(w.Header(), answer.Header)
	if answer.Body == nil {
		w.WriteHeader(answer.Status)
		return nil
	}
	if download, ok := answer.Body.(api.Download); ok {
		rt.download(w, download)
		return nil
	}
	return write(w, answer.Status, "application/json", answer.Body)
}

func (rt route) download(w http.ResponseWriter, download api.Download) {
	w.Header()["Content-Type"], w.Header()["Cache-Control"] = []string{download.ContentType}, noStore
	w.WriteHeader(http.StatusOK)
	if err := download.Write(w); err != nil {
		_ = rt.table.Explain(rt.UseCase, err) // logs it; it is too late to tell the caller
		panic(http.ErrAbortHandler)
	}
}

func (rt route) authenticate(r *http.Request) (authz.Caller, error) {
	if rt.Who == api.Anyone {
		return authz.Caller{}, nil
	}
	if rt.Who == api.Router {
		return rt.table.Federation.Authenticate(r.Context(), wire.BearerToken(r.Header.Get("Authorization")))
	}
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case strings.EqualFold(scheme, "Bearer"):
		return rt.table.Login.Authenticate(r.Context(), strings.TrimSpace(credential))
	case scheme == "":
		credential = r.URL.Query().Get("access_token")
	default:
		_, credential, _ = r.BasicAuth()
	}
	// A URL ends up in logs, so only a key that can do no more than publish may travel in one.
	if !channels.IsPublishKey(credential) {
		return authz.Caller{}, rt.table.Login.Missing()
	}
	return rt.table.Login.Authenticate(r.Context(), credential)
}

func (rt route) request(r *http.Request) (request api.Request, err error) {
	if limit := rt.table.MaxBody(rt.UseCase); r.ContentLength > limit {
		return request, api.TooLarge(limit)
	}
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
		request.Body, request.Size = r.Body, r.ContentLength
	case "gzip":
		if request.Body, err = gzip.NewReader(r.Body); err != nil {
			return request, problem.In("body", "it is not gzip, though Content-Encoding says so")
		}
	default:
		return request, problem.Unsupported.New("Content-Encoding: use gzip or none")
	}
	request.Param = func(in api.Place, name string) string {
		switch in {
		case api.Path:
			return r.PathValue(name)
		case api.Peer:
			return rt.peer(r)
		case api.Query:
			return r.URL.Query().Get(name)
		}
		return strings.Join(r.Header.Values(name), ", ")
	}
	return request, nil
}

// peer is the caller's address. A proxy in front appends it to X-Forwarded-For;
// whatever comes earlier in that header is the caller's own word.
func (rt route) peer(r *http.Request) string {
	if hops := strings.Join(r.Header.Values("X-Forwarded-For"), ","); rt.table.BehindProxy && hops != "" {
		return strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:])
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // the server wrote it
	return host
}

func (rt route) refuse(w http.ResponseWriter, err error) {
	Refuse(w, rt.table.Explain(rt.UseCase, err))
}

// Refuse answers with a problem.
func Refuse(w http.ResponseWriter, p *problem.Problem) {
	if p.Kind == problem.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
	_ = write(w, int(p.Kind), "application/problem+json", p) // a problem is text and numbers, and always encodes
}

func write(w http.ResponseWriter, status int, contentType string, body any) error {
	encoded, err := api.Encode(body)
	if err != nil {
		return err
	}
	header := w.Header()
	header["Content-Type"], header["Cache-Control"] = []string{contentType}, noStore
	header["Content-Length"] = []string{strconv.Itoa(len(encoded))}
	w.WriteHeader(status)
	_, _ = w.Write(encoded) // the caller has left, and there is nobody to tell
	return nil
}

var noStore = []string{"no-store"}

package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

// pageSize is the number of rows in a list.
const pageSize = "40"

// visit is one request.
type visit struct {
	*console
	page *page
	w    http.ResponseWriter
	r    *http.Request
	ctx  context.Context

	session session
	caller  authz.Caller // zero until it is authenticated
	form    form

	answered bool // by an action or a load, so the page is not shown

	// wake, if a load sets it, returns when a live page has news, or after a while.
	wake func() error
}

// args are a call's parameters, wherever in a request the use case takes them.
type args map[string]string

// call runs a use case as the signed-in party. Body is nil, a reader or what to send as JSON.
func call[Out any](v *visit, name string, with args, body any) (out Out, err error) {
	u := v.Table.Find(name)
	request := api.Request{Param: func(_ api.Place, name string) string { return with[name] }}
	switch body := body.(type) {
	case nil:
		request.Body = http.NoBody
	case io.Reader:
		request.Body = body
	default:
		encoded, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return out, err
		}
		request.Body, request.Size = bytes.NewReader(encoded), int64(len(encoded))
	}
	answer, err := v.Table.Call(v.ctx, u, v.caller, request)
	if err != nil {
		return out, v.Table.Explain(u, err)
	}
	if answer.Body != nil {
		out = answer.Body.(Out)
	}
	return out, nil
}

// act is the action that makes one call, and says so on the same page. Body may be nil.
func act(name string, on func(*visit) args, body func(*visit) any, done string) action {
	return func(v *visit) error {
		var sent any
		if body != nil {
			sent = body(v)
		}
		_, err := call[any](v, name, on(v), sent)
		return v.leave(err, v.self(), flash{Text: done})
	}
}

// remove is act for a call that takes the page's subject away.
func remove(name string, on func(*visit) args, to, done string) action {
	return func(v *visit) error {
		_, err := call[any](v, name, on(v), nil)
		return v.leave(err, to, flash{Text: done})
	}
}

// stay is the action of a form that only changes what its page shows.
func stay(*visit) error { return nil }

func byID(v *visit) args { return args{"id": v.r.PathValue("id")} }

// quickly keeps the count of a long backlog from holding up a page.
func quickly(with args) args {
	with["quick"] = "true"
	return with
}

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// paged adds the page of a list that the URL asks for.
func (v *visit) paged(with args) args {
	with["limit"], with["after"], with["before"] = pageSize, v.query("after"), v.query("before")
	return with
}

// self is the page's own address. Like all here, it is relative to the console's base.
func (v *visit) self() string { return strings.TrimPrefix(v.r.URL.RequestURI(), "/") }

// leave sends the browser on with a message, unless there is an error to return.
func (v *visit) leave(err error, to string, message flash) error {
	if err != nil {
		return err
	}
	if message.Text != "" {
		message.For = v.session.Check
		v.jar.put(v.w, flashCookie, message, flashLife)
	}
	v.w.Header().Set("Location", v.base+to)
	v.w.WriteHeader(http.StatusSeeOther)
	v.answered = true
	return nil
}

var errForged = problem.Forbidden.New("this form came from another site or from an earlier sign-in, so nothing was done; open the page and try again")

func (v *visit) post() {
	err := v.origins.Check(v.r)
	if err != nil {
		err = errForged
	} else if err = v.form.read(v.w, v.r, v.Table.MaxRequest, v.page.open); err == nil && !v.page.open &&
		subtle.ConstantTimeCompare([]byte(v.form.values.Get("check")), []byte(v.session.Check)) != 1 {
		err = errForged
	}
	do := v.page.actions[v.form.action]
	if err == nil && do == nil {
		err = problem.Invalid.New("this page has no such form")
	}
	if err != nil {
		v.fail(err)
		return
	}
	if err := do(v); err != nil {
		v.form.trouble = v.explain(err)
	}
	if !v.answered {
		v.show()
	}
}

func (v *visit) explain(err error) *problem.Problem {
	return v.Table.Explain(&api.UseCase{Spec: api.Spec{Name: "console " + v.page.path}}, err)
}

func (v *visit) show() {
	data, err := v.page.load(v)
	switch {
	case v.answered:
	case err != nil:
		v.fail(err)
	case v.form.trouble != nil:
		v.write(int(v.form.trouble.Kind), v.page.template, data)
	default:
		v.write(http.StatusOK, v.page.template, data)
	}
}

// fail shows a problem in place of the page.
func (v *visit) fail(err error) {
	p := v.explain(err)
	v.form.trouble, v.page = nil, &page{path: v.page.path, section: v.page.section}
	v.write(int(p.Kind), "problem", p)
}

// download answers with a use case's file.
func (v *visit) download(name string, with args, filename string) error {
	file, err := call[api.Download](v, name, with, nil)
	if err != nil {
		return err
	}
	mediaType, _, _ := strings.Cut(file.ContentType, ";")
	filename += "." + path.Base(mediaType) // csv, jsonl or zip
	v.answered = true
	v.w.Header().Set("Content-Type", file.ContentType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	if err := file.Write(v.w); err != nil {
		_ = v.explain(err) // logs it; a part must not pass for the whole
		panic(http.ErrAbortHandler)
	}
	return nil
}

// beside shows an error at the form's field if it is the user's to mend, and
// otherwise returns it.
func (v *visit) beside(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Kind == problem.Invalid {
		v.form.trouble = cmp.Or(v.form.trouble, p)
		return nil
	}
	return err
}

// search fills a page's search form from its URL, and returns the same as a call's parameters.
func (v *visit) search(names ...string) args {
	with, values := args{}, url.Values{}
	for _, name := range names {
		with[name], values[name] = v.query(name), []string{v.query(name)}
	}
	v.form.suggest(values)
	return with
}

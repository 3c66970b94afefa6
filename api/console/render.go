package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/bdi-router/bdi-router/api/wire"
)

//go:embed templates static
var files embed.FS

// templates holds each page's, by its name. They are parsed when first used, so
// that a router whose console nobody opens spends nothing on it.
var templates = func() map[string]func() *template.Template {
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is sound
	all := map[string]func() *template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(strings.TrimPrefix(name, "templates/"), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.New("").Funcs(words).ParseFS(files, "templates/parts/*.html", name))
		})
	}
	return all
}()

// edition changes with the static files, and is in their URLs, so browsers can keep them.
var edition = sync.OnceValue(func() string {
	sum := xxhash.New()
	names, _ := fs.Glob(files, "static/*") // the pattern is sound
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is embedded
		_, _ = sum.Write(content)          // never fails
	}
	return fmt.Sprintf("%x", sum.Sum64())
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.URL.RawQuery == edition() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}

// frame is what a template is given.
type frame struct {
	*form
	Data any

	Base, Self, Edition, Section string
	Live                         bool
	Flash                        flash

	Party, Check string
	Operator     bool
	Requests     wire.List[wire.Subscription] // the first of those that await the party's decision

	url *url.URL
}

// With is the page's own address with one parameter changed, at the start of its list.
func (f frame) With(name, value string) string {
	query := f.url.Query()
	query.Del("after")
	query.Del("before")
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return "." + (&url.URL{Path: f.url.Path, RawQuery: query.Encode()}).String()
}

// pager leads through a list.
type pager struct{ First, More, FirstLabel, MoreLabel string }

// Pages leads on to next, in a list that is read with after.
func (f frame) Pages(next string) pager { return f.pager("after", next, "First page", "Next page") }

// Earlier leads back to earlier, in a list that is read with before.
func (f frame) Earlier(earlier string) pager { return f.pager("before", earlier, "Newest", "Earlier") }

func (f frame) pager(name, more, firstLabel, moreLabel string) pager {
	p := pager{FirstLabel: firstLabel, MoreLabel: moreLabel}
	if f.url.Query().Get(name) != "" {
		p.First = f.With(name, "")
	}
	if more != "" {
		p.More = f.With(name, more)
	}
	return p
}

func (v *visit) render(name string, data any, message flash) ([]byte, error) {
	f := frame{
		form: &v.form, Data: data, Base: v.base, Self: "./" + v.self(), Edition: edition(), Section: v.page.section, Flash: message,
		Live: v.page.live && v.form.trouble == nil, Party: v.caller.Party, Check: v.session.Check, Operator: v.caller.Operator, url: v.r.URL,
	}
	if f.Party != "" {
		// A page is of use without its count.
		f.Requests, _ = call[subscriptionList](v, "subscriptions.list", args{"role": "owner", "status": string(wire.Pending), "limit": "99"}, nil)
	}
	var page bytes.Buffer
	err := templates[name]().ExecuteTemplate(&page, "page", f)
	return page.Bytes(), err
}

func (v *visit) write(status int, name string, data any) {
	var message flash
	if v.jar.get(v.r, flashCookie, &message) {
		if v.jar.drop(v.w, flashCookie); message.For != v.session.Check {
			message = flash{}
		}
	}
	page, err := v.render(name, data, message)
	if err != nil {
		http.Error(v.w, v.explain(err).Detail, http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(page) // the browser has left
}

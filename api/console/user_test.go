package console_test

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

// markup goes in every field that a party controls. If any of it is taken for
// HTML, the page has an element of class injected.
const markup = `"'></textarea></title><img class=injected src=x onerror=alert(1)>{{.Check}}`

const box = "CSQU3054383"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func address(r *routertest.Router) string { return "http://" + r.Address.String() }

func linkFor(r *routertest.Router, party string, operator bool) string {
	maker := r.Operator("operator")
	maker.URL = address(r)
	body := fmt.Sprintf(`{"party":%q,"operator":%t}`, party, operator)
	return routertest.As[wire.ConsoleLink](maker.Call("POST /v1/console-links", body).Must(http.StatusCreated)).URL
}

// user is a browser without JavaScript.
type user struct {
	t      *testing.T
	url    string
	client *http.Client
	check  string // from the last page
}

type shown struct {
	t *testing.T
	*http.Response
	html string
}

func newUser(t *testing.T, r *routertest.Router) *user { return userAt(t, address(r)) }

func userAt(t *testing.T, address string) *user {
	jar, err := cookiejar.New(nil)
	check(t, err)
	return &user{t: t, url: address, client: &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

func signIn(t *testing.T, r *routertest.Router, party string, operator bool) *user {
	t.Helper()
	u := newUser(t, r)
	u.enter(linkFor(r, party, operator)).must(http.StatusOK, "<h1>Overview", party)
	return u
}

func (u *user) enter(link string) shown {
	u.t.Helper()
	parsed, err := url.Parse(link)
	check(u.t, err)
	return u.post("/sign-in/link?"+parsed.RawQuery, "enter", "code", parsed.Fragment)
}

var checkInput = regexp.MustCompile(`name="check" value="(\w+)"`)

// send makes a request. Headers come in pairs of name and value.
func (u *user) send(method, path string, body io.Reader, headers ...string) *http.Response {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.url+path, body)
	check(u.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := u.client.Do(request)
	check(u.t, err)
	return response
}

func (u *user) load(method, path string, body io.Reader, headers ...string) shown {
	u.t.Helper()
	response := u.send(method, path, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(u.t, err)
	if found := checkInput.FindSubmatch(text); found != nil {
		u.check = string(found[1])
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && strings.Contains(string(text), "<img class=injected") {
		u.t.Errorf("%s has a party's text as markup", path)
	}
	return shown{u.t, response, string(text)}
}

func (u *user) get(path string) shown {
	u.t.Helper()
	return u.load(http.MethodGet, path, nil)
}

const formType = "application/x-www-form-urlencoded"

func (u *user) form(action string, inputs ...string) io.Reader {
	values := url.Values{"do": {action}, "check": {u.check}}
	for i := 0; i < len(inputs); i += 2 {
		values.Add(inputs[i], inputs[i+1])
	}
	return strings.NewReader(values.Encode())
}

// post sends a form. Inputs come in pairs of name and value.
func (u *user) post(path, action string, inputs ...string) shown {
	u.t.Helper()
	return u.load(http.MethodPost, path, u.form(action, inputs...), "Content-Type", formType)
}

// watch opens a page's stream, and returns what reads up to a line with a text.
func (u *user) watch(path string) (await func(text string)) {
	response := u.send(http.MethodGet, path, nil, "Accept", "text/event-stream")
	u.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return func(text string) {
		u.t.Helper()
		for line := ""; !strings.Contains(line, text); {
			var err error
			if line, err = lines.ReadString('\n'); err != nil {
				u.t.Fatalf("the stream of %s ended before %q: %v", path, text, err)
			}
		}
	}
}

func (s shown) must(status int, texts ...string) shown {
	s.t.Helper()
	_, main, _ := strings.Cut(s.html, "<main")
	if s.StatusCode != status {
		s.t.Fatalf("%s: status %d, want %d: %.1500s", s.Request.URL, s.StatusCode, status, cmp.Or(main, s.html))
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(s.html), text) {
			s.t.Fatalf("%s: no %q in %.3000s", s.Request.URL, text, cmp.Or(main, s.html))
		}
	}
	return s
}

func (s shown) lacks(text string) {
	s.t.Helper()
	if strings.Contains(html.UnescapeString(s.html), text) {
		s.t.Errorf("%s shows %q", s.Request.URL, text)
	}
}

// refuses expects the form again, with an error beside one input.
func (s shown) refuses(status int, input, cause string, kept ...string) {
	s.t.Helper()
	s.must(status, kept...)
	if !regexp.MustCompile(`id="about-` + regexp.QuoteMeta(input) + `" data-preview><p class="error">[^<]*` + cause).MatchString(s.html) {
		s.t.Errorf("%s: no %q beside %s; the errors are %q", s.Request.URL, cause, input, regexp.MustCompile(`.{40}(class="error"|role="alert")>[^<]*`).FindAllString(s.html, -1))
	}
}

package console

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
)

const (
	// maxForm holds a grant's whole list of containers. Those who are not signed
	// in get far less.
	maxForm     = 4 << 20
	maxOpenForm = 16 << 10
	maxParts    = 16
)

// form is what was typed on a page, and what is wrong with it.
type form struct {
	action  string
	values  url.Values
	file    *multipart.Part // still to be read; nil if none was chosen
	trouble *problem.Problem

	// inputs gives the input behind a field of the call, where their names differ.
	inputs map[string]string
}

func (f *form) read(w http.ResponseWriter, r *http.Request, limit int64, open bool) error {
	if limit = min(limit, maxForm); open {
		limit = maxOpenForm
	}
	parts, err := r.MultipartReader()
	if err == nil {
		err = f.readParts(w, parts, limit)
	} else {
		r.Body = http.MaxBytesReader(w, r.Body, limit)
		err, f.values = r.ParseForm(), r.PostForm
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return api.TooLarge(limit)
	} else if err != nil {
		return problem.Invalid.New("the form did not arrive whole; go back and send it again")
	}
	f.action = f.values.Get("do")
	return nil
}

// readParts stops at a file, which is its form's last field. It is passed on as
// a stream: a copy in a temporary file would hold what its channel withholds.
func (f *form) readParts(w http.ResponseWriter, parts *multipart.Reader, limit int64) error {
	for range maxParts {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if part.FileName() != "" {
			f.file = part
			return nil
		}
		text, err := io.ReadAll(http.MaxBytesReader(w, part, limit))
		if err != nil {
			return err
		}
		f.values.Add(part.FormName(), string(text))
		limit -= int64(len(text))
	}
	return errors.New("too many parts")
}

// suggest fills a form's inputs, unless one of its actions has just been sent.
func (f *form) suggest(values url.Values, actions ...string) {
	if !slices.Contains(actions, f.action) {
		maps.Copy(f.values, values)
	}
}

func (f *form) text(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(f.values.Get(name), "\r\n", "\n"))
}

func (f *form) ticked(name string) bool { return f.values.Get(name) == "true" }

func (f *form) duration(name string) (d wire.Duration, err error) {
	if err := d.UnmarshalText([]byte(f.text(name))); err != nil {
		return 0, problem.In(name, "%v", err)
	}
	return d, nil
}

// list reads items that are apart by lines, commas, semicolons or tabs, as they
// come from a spreadsheet. It is nil if there are none.
func (f *form) list(name string) (items []string) {
	for item := range strings.FieldsFuncSeq(f.values.Get(name), func(r rune) bool { return r == ',' || r == ';' || unicode.IsControl(r) }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// blame has the problems of a call's field, and of all within it, shown at an input.
func (f *form) blame(field, input string) {
	if f.inputs == nil {
		f.inputs = map[string]string{}
	}
	f.inputs[field] = input
}

// culprit is the input that the trouble is with, if any.
func (f *form) culprit() string {
	if f.trouble == nil {
		return ""
	}
	for field := f.trouble.Field; field != ""; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if input := f.inputs[field]; input != "" || f.values.Has(field) {
			return cmp.Or(input, field)
		}
	}
	return f.inputs[""]
}

// field is an input as a template shows it.
type field struct {
	Name, Label, Hint string
	Value, Error      string
	Values            []string
	Example           string
	Options           []option
}

type option struct{ Value, Label string }

// Has reports whether a value is among those that are ticked.
func (f field) Has(value string) bool { return slices.Contains(f.Values, value) }

// Field describes an input. More is an example, or else pairs of a value and its label.
func (f *form) Field(name, label, hint string, more ...string) field {
	in := field{Name: name, Label: label, Hint: hint, Value: f.values.Get(name), Values: f.values[name]}
	if len(more) == 1 {
		in.Example = more[0]
	}
	for i := 0; i+1 < len(more); i += 2 {
		in.Options = append(in.Options, option{more[i], more[i+1]})
	}
	if f.culprit() == name {
		in.Error = f.Trouble()
	}
	return in
}

// Trouble is why the form was refused, or "". The name that the API has for a
// field is left out where the input itself is marked.
func (f *form) Trouble() string {
	if f.trouble == nil {
		return ""
	}
	if f.culprit() == "" {
		return advice(f.trouble.Detail)
	}
	return advice(strings.TrimPrefix(f.trouble.Detail, cmp.Or(f.trouble.Field, f.culprit())+": "))
}

// Sent reports whether the page answers this action.
func (f *form) Sent(action string) bool { return f.action == action }

package wire

import (
	"cmp"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
)

// Decode reads a request's JSON into v. An unknown field is refused, since a
// misspelt term would otherwise grant more than was meant.
func Decode(body []byte, v any) error {
	err := json.Unmarshal(body, v, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*problem.Problem](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem.In(fieldName(syntax.JSONPointer), "not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return problem.In("body", "%v", err)
	}
	field := fieldName(semantic.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return problem.In(field, "unknown field; use %s", strings.Join(fieldsOf(semantic.GoType), ", "))
	}
	return problem.In(field, "give %s", expected(semantic.GoType))
}

// fieldName writes a JSON pointer as users do: filters[0].exact.
func fieldName(pointer jsontext.Pointer) string {
	var name string
	for token := range pointer.Tokens() {
		if len(name) > 200 {
			return name + "…"
		}
		if _, err := strconv.Atoi(token); err == nil {
			name += "[" + token + "]"
		} else {
			name += "." + token[:min(len(token), 80)]
		}
	}
	return cmp.Or(strings.ToValidUTF8(strings.TrimPrefix(name, "."), ""), "body")
}

func fieldsOf(t reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	if names == nil {
		return []string{"none"}
	}
	return names
}

func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Time]():
		return "a time with its zone, such as 2027-01-02T08:00:00Z"
	case reflect.TypeFor[Identifiers]():
		return "a list, which may be empty; to cover everything, leave the field out"
	case reflect.TypeFor[Duration]():
		return `a length of time, such as "90s" or "24h"`
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// Patch is a change to some fields of a T, in which null unsets a field.
type Patch[T any] jsontext.Value

// UnmarshalJSON keeps the text, which Apply reads.
func (p *Patch[T]) UnmarshalJSON(text []byte) error {
	*p = append((*p)[:0], text...)
	return nil
}

// MarshalJSON returns the text.
func (p Patch[T]) MarshalJSON() ([]byte, error) { return p, nil }

// Target is the type whose fields a patch may hold.
func (Patch[T]) Target() reflect.Type { return reflect.TypeFor[T]() }

// Apply returns a patched copy of v.
func (p Patch[T]) Apply(v T) (patched T, err error) {
	if jsontext.Value(p).Kind() != '{' {
		return patched, problem.In("body", "give an object with the fields to change")
	}
	encoded, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(encoded, &patched)
	}
	if err == nil {
		err = Decode(p, &patched)
	}
	return patched, err
}

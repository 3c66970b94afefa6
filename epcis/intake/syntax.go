package intake

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/epcis/internal/tree"
)

// explain words a syntax error afresh, as its own message may quote the body.
func (b *body) explain(err error) error {
	if err == nil {
		return nil
	}
	broken, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	cause := "a character is out of place"
	switch said := broken.Err.Error(); {
	case strings.Count(string(broken.JSONPointer), "/") > tree.MaxDepth:
		return b.at(tree.TooDeep())
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "it ends early"
	case strings.Contains(said, "UTF-8"):
		cause = "it is not UTF-8; convert it, or name its charset in the Content-Type"
	case strings.Contains(said, "character ','"):
		cause = "a comma is out of place, such as one before } or ]"
	case strings.ContainsAny(said, "“”‘’"), strings.Contains(said, `character '\''`):
		cause = `a quotation mark is out of place; JSON takes only the straight "`
	case strings.Contains(said, `character '\ufeff'`):
		cause = "a byte-order mark is out of place, as where files were joined; send them one by one"
	}
	p := problem.Invalid.New("the JSON is broken at byte %d: %s", broken.ByteOffset, cause)
	if b.pastEvents {
		return p
	}
	if field := nearestField(broken.JSONPointer); field != "" {
		p = problem.In(field, "%s", p.Detail)
	}
	return b.at(p)
}

// nearestField returns the innermost name that is a plain word.
func nearestField(place jsontext.Pointer) (field string) {
	for name := range place.Tokens() {
		if isWord(name) {
			field = name
		}
	}
	return field
}

// isWord reports whether an error may quote a member's name. Other names may
// be data, as in an object that is keyed by order number.
func isWord(name string) bool {
	const longestWord = 32
	return len(name) <= longestWord && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
}

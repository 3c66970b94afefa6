// Package terminal writes tables and JSON for people and scripts.
//
// Much of what it writes was chosen by other parties, so nothing that could
// move a cursor, start an escape sequence or reverse the text passes unescaped.
package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Clean returns text on one line, with Go's escapes for what is not graphic.
func Clean(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var escaped strings.Builder
	escaped.Grow(len(text))
	escaped.WriteString(text[:plain])
	for _, r := range text[plain:] {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(spell(r))
		}
	}
	return escaped.String()
}

// Line returns cells as one line, with a dash for each that is empty.
func Line(separator string, cells ...string) string {
	cleaned := make([]string, len(cells))
	for i, cell := range cells {
		if cleaned[i] = Clean(cell); cell == "" {
			cleaned[i] = "-"
		}
	}
	return strings.Join(cleaned, separator) + "\n"
}

// Table writes rows in aligned columns.
func Table(w io.Writer, rows [][]string) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if _, err := io.WriteString(columns, Line("\t", row...)); err != nil {
			return err
		}
	}
	return columns.Flush()
}

// Fields are the rows of a table of names and values.
type Fields [][]string

// Add adds a field, unless its value is empty.
func (f *Fields) Add(name, value string) {
	if value != "" {
		*f = append(*f, []string{name, value})
	}
}

// A payload stays as it was written, and a file's name need not be UTF-8.
var jsonOptions = json.JoinOptions(jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// JSON writes a value as one line.
func JSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value, jsonOptions)
	if err != nil {
		return err
	}
	// JSON itself escapes only the first 32 controls. Compact JSON has the others in strings alone.
	_, err = fmt.Fprintln(w, escape(string(encoded), func(r rune) (spelt string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelt += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelt
	}))
	return err
}

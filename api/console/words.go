package console

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

// words are the templates' functions. All return plain text, which the templates escape.
var words = template.FuncMap{
	"sentence": sentence, "advice": advice, "plain": plain, "short": short, "web": web, "pretty": pretty, "filter": filterWords, "tone": tone,
	"join": strings.Join, "list": func(items ...any) []any { return items },
	"number":  func(n int) string { return humanize.Comma(int64(n)) },
	"large":   humanize.Comma,
	"size":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"sum":     func(a, b int64) int64 { return a + b },
	"leaf":    func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] },
	"in":      func(value any, these ...string) bool { return slices.Contains(these, fmt.Sprint(value)) },
	"above":   above,
	"notice":  noticeOf,
	"members": members,
	"clip":    clip,
	"nameOf":  nameOf,
	"why":     why,
	"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
}

// sentence begins a text with a capital, unless it begins with an id or a name in code.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if word == "" || strings.ContainsFunc(strings.TrimRight(word, ",;"), func(r rune) bool { return !unicode.IsLower(r) }) {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

var byAPI = regexp.MustCompile(`; [^;]* with (GET|POST|PUT|PATCH|DELETE)\b[^;]*$`)

// advice is a problem's detail, less a remedy that is only for programs.
func advice(detail string) string { return sentence(byAPI.ReplaceAllString(detail, "")) }

var (
	codeWord = regexp.MustCompile(`^[a-z]+([._]?[a-zA-Z][a-z]+)*$`)
	hump     = regexp.MustCompile(`([a-z])[._]?([A-Z])|[._]`)
)

// plain writes a label such as channel.keyMade or stock_taking as words, and leaves other text alone.
func plain(label any) string {
	text := fmt.Sprint(label)
	if !codeWord.MatchString(text) {
		return text
	}
	return sentence(strings.ToLower(hump.ReplaceAllString(text, "$1 $2")))
}

var prefixes = strings.NewReplacer("urn:epc:id:bic:", "", "urn:epc:id:sgln:", "GLN ", "https://id.gs1.org/414/", "GLN ")

// short writes a container or a place as a planner does.
func short(id string) string { return prefixes.Replace(id) }

// web returns a link if it may be clicked, and otherwise "".
func web(link string) string {
	if u, err := url.Parse(link); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return ""
	}
	return link
}

// clip cuts a party's text to fit a row.
func clip(text string) string {
	const most = 140
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most, text)
}

// maxShown is the most bytes of one JSON value on a page.
const maxShown = 16 << 10

// pretty indents JSON. A value that is too long is cut as it stands, and says so.
func pretty(text []byte) string {
	if len(text) > maxShown {
		return fmt.Sprintf("%s\n\n… and %s more, which the API gives", strings.ToValidUTF8(string(text[:maxShown]), ""), humanize.IBytes(uint64(len(text)-maxShown)))
	}
	indented := jsontext.Value(slices.Clone(text))
	if indented.Indent(jsontext.WithIndent("  ")) != nil || len(indented) > 4*maxShown {
		return string(text)
	}
	return string(indented)
}

// above returns a name's ancestors, the top one first.
func above(name string) []string {
	names := slices.Collect(channels.Lineage(channels.Parent(name)))
	slices.Reverse(names)
	return names
}

// nameOf is what the Association Register calls a consumer, or else its id.
func nameOf(sub wire.Subscription) string {
	if sub.Facts != nil && sub.Facts.Association != nil {
		return cmp.Or(sub.Facts.Association.Name, sub.Consumer)
	}
	return sub.Consumer
}

// why gives a subscription's status with its reason, which may name the status itself.
func why(sub wire.Subscription) string {
	if strings.HasPrefix(sub.Reason, string(sub.Status)+" ") {
		return sentence(sub.Reason)
	}
	return plain(sub.Status) + ": " + sub.Reason
}

// entry is one of the router's own notifications.
type entry struct {
	*notification.Notification
	Notice wire.Notice
}

func noticeOf(view *subscriptions.View) entry {
	e := entry{Notification: view.Notification()}
	_ = json.Unmarshal(e.Data.Content, &e.Notice) // what is no notice shows by its label alone
	return e
}

// members lists a register's answer, if it is an object, and otherwise all of it as one.
func members(answer jsontext.Value) (list []option) {
	var object map[string]jsontext.Value
	if json.Unmarshal(answer, &object) != nil {
		object = map[string]jsontext.Value{"answer": answer}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		list = append(list, option{Label: plain(name), Value: valueWords(object[name])})
	}
	return list
}

func valueWords(value jsontext.Value) string {
	var text string
	var texts []string
	switch {
	case value.Kind() == 't':
		return "Yes"
	case value.Kind() == 'f':
		return "No"
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &texts) == nil:
		return strings.Join(texts, ", ")
	}
	return string(value)
}

var parameterWords = map[string]string{
	"EQ_bizStep": "the business step is", "EQ_disposition": "the disposition is", "EQ_readPoint": "it was seen at",
	"EQ_bizLocation": "it is then at", "MATCH_anyEPC": "it names",
}

// filterWords writes the usual filters as words, and the others as they were given.
func filterWords(f wire.Filter) string {
	var parts []string
	switch {
	case f.CEL != nil && *f.CEL == onlyActual:
		return "it has happened, and is no plan or estimate"
	case f.CEL != nil:
		return *f.CEL
	case f.EPCIS != nil:
		for _, name := range slices.Sorted(maps.Keys(f.EPCIS)) {
			parts = append(parts, cmp.Or(parameterWords[name], name)+" "+clip(parameterValues(name, f.EPCIS[name])))
		}
		return strings.Join(parts, " and ")
	case f.Any != nil:
		for _, one := range f.Any {
			parts = append(parts, filterWords(one))
		}
		return strings.Join(parts, ", or ")
	}
	text, _ := json.Marshal(f, json.Deterministic(true)) // it was read from JSON
	return pretty(text)
}

// parameterValues writes steps and places as the feed does, and each once.
func parameterValues(name string, value jsontext.Value) string {
	var values []string
	if json.Unmarshal(value, &values) != nil {
		return valueWords(value)
	}
	for i, text := range values {
		if values[i] = short(text); name == "EQ_bizStep" {
			values[i] = plain(text)
		}
	}
	return strings.Join(slices.CompactFunc(values, strings.EqualFold), ", ")
}

var tones = map[string]string{
	"active": "good", "scheduled": "good", "succeeded": "good", "published": "good", "forwarded": "good", "stored": "good",
	"pending": "busy", "invited": "busy", "running": "busy",
	"paused": "warn", "delayed": "warn", "missed": "warn", "waiting": "warn", "cut": "warn",
	"suspended": "bad", "denied": "bad", "revoked": "bad", "failed": "bad", "refused": "bad",
}

// tone is the class that colours a status.
func tone(status any) string { return tones[fmt.Sprint(status)] }

package channels

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// MaxLink is the length of the longest link or link template, in bytes.
const MaxLink = 4096

// CheckLink refuses anything but a web address.
func CheckLink(link string) error {
	if len(link) > MaxLink {
		return fmt.Errorf("a link has at most %d bytes", MaxLink)
	}
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || !utf8.ValidString(link) {
		return errors.New("a link is an absolute http or https URL")
	}
	return nil
}

var (
	variables = []string{"{id}", "{eventID}", "{channel}", "{subject}"}
	variable  = regexp.MustCompile(`\{[^{}]*\}?|\}`)

	// fixedHost matches a template in which no variable can choose the server.
	fixedHost = regexp.MustCompile(`^[^{]*://[^/?#{]+([/?#]|$)`)
)

func checkTemplate(template string) error {
	const field = "linkTemplate"
	for _, found := range variable.FindAllString(template, -1) {
		if !slices.Contains(variables, found) {
			return problem.In(field, "%.40q is not a variable; use %s", found, strings.Join(variables, ", "))
		}
	}
	if !fixedHost.MatchString(template) {
		return problem.In(field, "begin with https:// and a fixed host, as in https://terminal.example/events/{eventID}")
	}
	if err := CheckLink(template); err != nil {
		return problem.In(field, "%v", err)
	}
	return nil
}

// SetLink gives a record the link that a checked template makes for it.
// It fails if the event lacks one of the template's variables, or if they make
// the link too long.
func SetLink(record *notification.Record, template string) error {
	var link strings.Builder
	for {
		literal, rest, found := strings.Cut(template, "{")
		if link.WriteString(literal); link.Len() > MaxLink {
			return fmt.Errorf("the channel's linkTemplate needs shorter values, as a link has at most %d bytes", MaxLink)
		}
		if !found {
			record.Data.Link = link.String()
			return nil
		}
		var name, text string
		switch name, template, _ = strings.Cut(rest, "}"); name {
		case "id":
			text = record.ID
		case "eventID":
			text = record.Data.What.EventID
		case "channel":
			text, record.LinkedBy = record.Channel, cmp.Or(record.LinkedBy, record.NamedAfter)
		case "subject":
			text, record.LinkedBy = record.Data.What.Subject(), notification.FromSubject
		}
		// No escape keeps "." and ".." from being steps in a path.
		if text == "" || text == "." || text == ".." {
			return fmt.Errorf("the channel's linkTemplate needs {%s}, which this event lacks", name)
		}
		link.WriteString(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"))
	}
}

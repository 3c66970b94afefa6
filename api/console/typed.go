package console

import (
	"regexp"
	"slices"
	"strings"
)

// People type what the pages show them, which is not how events have it.
var (
	stepWords  = regexp.MustCompile(`^[A-Za-z]+([ _][A-Za-z]+)*$`)
	shortGLN   = regexp.MustCompile(`^(?i:GLN\s*)?(?:(\d{6,12}\.\d{0,6}\.\S+)|(\d{13}))$`)
	containers = regexp.MustCompile(`^[A-Za-z]{4}\d{7}( +[A-Za-z]{4}\d{7})+$`)
)

// stepOf undoes plain for a business step.
func stepOf(typed string) string {
	if !stepWords.MatchString(typed) {
		return typed
	}
	return strings.ReplaceAll(strings.ToLower(typed), " ", "_")
}

// placeOf undoes short for a location, and knows a GLN by its 13 digits.
func placeOf(typed string) string {
	switch found := shortGLN.FindStringSubmatch(typed); {
	case found == nil:
		return typed
	case found[1] != "":
		return "urn:epc:id:sgln:" + found[1]
	default:
		return "https://id.gs1.org/414/" + found[2]
	}
}

// spellings is a list with each item as it was typed, which a publisher may
// use too, and as it is meant.
func (f *form) spellings(name string, meant func(string) string) (all []string) {
	for _, item := range f.list(name) {
		all = append(all, item, meant(item))
	}
	return slices.Compact(all)
}

// cargo is a list in which container numbers may be apart by spaces too.
func (f *form) cargo(name string) (all []string) {
	for _, item := range f.list(name) {
		if containers.MatchString(item) {
			all = append(all, strings.Fields(item)...)
		} else {
			all = append(all, item)
		}
	}
	return all
}

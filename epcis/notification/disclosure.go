package notification

import "slices"

// Disclosure says how much of an event a channel keeps or a grant shows.
type Disclosure string

// The levels of disclosure, narrowest first.
const (
	Link     Disclosure = "link"
	Metadata Disclosure = "metadata"
	Full     Disclosure = "full"
)

var levels = []Disclosure{Link, Metadata, Full}

// Valid reports whether d is one of the three levels.
func (d Disclosure) Valid() bool { return slices.Contains(levels, d) }

// Exceeds reports whether d shows more than other.
func (d Disclosure) Exceeds(other Disclosure) bool {
	return slices.Index(levels, d) > slices.Index(levels, other)
}

// The fields that metadata leaves out unless they are included.
const (
	bizTransactionList = iota
	sourceList
	destinationList
	quantityList
	childQuantityList
	inputQuantityList
	outputQuantityList
	recordTime
)

var optional = [...]string{
	bizTransactionList: "bizTransactionList",
	sourceList:         "sourceList",
	destinationList:    "destinationList",
	quantityList:       "quantityList",
	childQuantityList:  "childQuantityList",
	inputQuantityList:  "inputQuantityList",
	outputQuantityList: "outputQuantityList",
	recordTime:         "recordTime",
}

// Includable returns the names of the fields that can be included.
func Includable() []string { return Shape{Disclosure: Full}.Included() }

// Shape is a level of disclosure with its included fields. Equal shapes show
// the same, so a Shape can key a cache.
type Shape struct {
	Disclosure Disclosure
	included   uint16 // a bit for each optional field; only under metadata
}

// NewShape returns the shape for a level and included fields. Names that are
// not Includable include nothing.
func NewShape(d Disclosure, include ...string) Shape {
	s := Shape{Disclosure: d}
	for i, name := range optional {
		if d == Metadata && slices.Contains(include, name) {
			s.included |= 1 << i
		}
	}
	return s
}

func (s Shape) shows(i int) bool { return s.Disclosure == Full || s.included&(1<<i) != 0 }

// Included returns the names of the optional fields that s shows.
func (s Shape) Included() []string {
	var names []string
	for i, name := range optional {
		if s.shows(i) {
			names = append(names, name)
		}
	}
	return names
}

// Narrow returns the shape that shows only what both s and other show.
func (s Shape) Narrow(other Shape) Shape {
	switch {
	case s.Disclosure.Exceeds(other.Disclosure):
		return other
	case other.Disclosure.Exceeds(s.Disclosure):
		return s
	}
	s.included &= other.included
	return s
}

// Apply returns what s shows of d. The result shares d's lists.
func (s Shape) Apply(d Data) Data {
	if s.Disclosure == Full {
		return d
	}
	d.Content = nil
	keepIf(s.shows(bizTransactionList), &d.Why.BizTransactionList)
	keepIf(s.shows(sourceList), &d.Why.SourceList)
	keepIf(s.shows(destinationList), &d.Why.DestinationList)
	keepIf(s.shows(quantityList), &d.What.QuantityList)
	keepIf(s.shows(childQuantityList), &d.What.ChildQuantityList)
	keepIf(s.shows(inputQuantityList), &d.What.InputQuantityList)
	keepIf(s.shows(outputQuantityList), &d.What.OutputQuantityList)
	keepIf(s.shows(recordTime), &d.When.RecordTime)
	if s.Disclosure == Metadata {
		return d
	}
	bare := Data{When: d.When, Link: d.Link}
	if d.ErrorDeclaration != nil {
		bare.ErrorDeclaration = &ErrorDeclaration{DeclarationTime: d.ErrorDeclaration.DeclarationTime}
	}
	return bare
}

func keepIf[T any](shown bool, field *T) {
	if !shown {
		var none T
		*field = none
	}
}

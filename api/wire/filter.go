package wire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Filter is one condition on a notification. Exactly one field is set.
type Filter struct {
	Exact  map[string]string `json:"exact,omitzero" doc:"CloudEvent attributes and the values that they must equal."`
	Prefix map[string]string `json:"prefix,omitzero"`
	Suffix map[string]string `json:"suffix,omitzero"`
	All    []Filter          `json:"all,omitzero"`
	Any    []Filter          `json:"any,omitzero"`
	Not    *Filter           `json:"not,omitzero"`

	// EPCIS maps query parameters to a string, a list of strings or a boolean.
	EPCIS map[string]jsontext.Value `json:"epcis,omitzero" doc:"EPCIS query parameters, such as EQ_bizStep."`

	CEL *string `json:"cel,omitzero" doc:"A CEL expression over the notification."`
}

// EPCISFilter is the filter of one EPCIS query parameter, such as EQ_bizStep.
func EPCISFilter(parameter string, values []string) Filter {
	list, _ := json.Marshal(values, jsontext.AllowInvalidUTF8(true)) // strings then always encode
	return Filter{EPCIS: map[string]jsontext.Value{parameter: list}}
}

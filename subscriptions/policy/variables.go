package policy

import (
	"net/url"
	"strings"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/wire"
)

// A condition's budget grows with what it is given, so that it can scan any list.
const (
	baseBudget          = 10_000
	budgetPerIdentifier = 100
	budgetPerByte       = 4 // of the look-ups' answers
)

// sink is what a condition sees of a sink: none of its secrets.
type sink struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	Host string `json:"host"`
}

// variables gives the conditions of one policy their request. A register
// without an answer is left unresolved, which is an error to CEL.
type variables struct {
	request Request
	facts   wire.Facts
	lookups map[string]any
	budget  uint64
}

func newVariables(r Request) *variables {
	v := &variables{request: r, lookups: map[string]any{}, budget: uint64(baseBudget + len(r.Identifiers)*budgetPerIdentifier)}
	if r.Facts != nil {
		v.facts = *r.Facts
	}
	for name, answer := range v.facts.Lookups {
		var value any
		if json.Unmarshal(answer, &value) == nil {
			v.lookups[name] = value
			v.budget += uint64(len(answer) * budgetPerByte)
		}
	}
	return v
}

// ResolveName implements cel.Activation.
func (v *variables) ResolveName(name string) (any, bool) {
	r := &v.request
	switch name {
	case "consumer":
		return r.Consumer, true
	case "owner":
		return r.Owner, true
	case "channel":
		return r.Channel, true
	case "purpose":
		return r.Purpose, true
	case "sink":
		return &sink{Type: string(r.Sink.Type), URL: r.Sink.OwnersURL(), Host: hostOf(r.Sink.URL)}, true
	case "identifiers":
		return r.Identifiers, true
	case lookupsVariable:
		return v.lookups, true
	}
	return v.answer(name)
}

// answer returns what a register said.
func (v *variables) answer(register string) (any, bool) {
	switch register {
	case wire.AssociationRegister:
		return v.facts.Association, v.facts.Association != nil
	case wire.AuthorizationRegister:
		return v.facts.Authorization, v.facts.Authorization != nil
	}
	value, ok := v.lookups[register]
	return value, ok
}

// Parent implements cel.Activation.
func (*variables) Parent() cel.Activation { return nil }

// hostOf gives each host one spelling, so that no other slips past a rule that denies it.
func hostOf(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

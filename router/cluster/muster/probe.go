package muster

import "context"

// Answer is what Probe found at one address.
type Answer struct {
	Address, Name string

	Silent    error // why no node answered
	Objection error // why the one that did cannot be in a cluster with the caller
}

// Probe calls each address once, and does not listen.
func Probe(ctx context.Context, config Config) (answers []Answer, err error) {
	m, err := newMuster(config)
	if err != nil {
		return nil, err
	}
	for _, r := range m.callAll(ctx) {
		answer := Answer{Address: r.address, Name: r.Name, Silent: r.silent}
		if r.silent == nil {
			answer.Objection = r.objection(m.shown.Load().Card)
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

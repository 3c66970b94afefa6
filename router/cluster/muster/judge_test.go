package muster

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func node(name string, standing Standing, change ...func(*reply)) reply {
	r := reply{address: name + ":6222", Card: Card{Name: name, Life: name, Standing: standing, Nodes: 3}}
	if standing != Empty {
		r.Keys = "the router's"
	}
	for _, apply := range change {
		apply(&r)
	}
	return r
}

func running(r *reply)   { r.Running = true }
func stranger(r *reply)  { r.stranger = true }
func otherKeys(r *reply) { r.Keys = "another's" }
func away(r *reply)      { r.Card, r.silent = Card{}, errors.New("refused") }

func named(name string) func(*reply) { return func(r *reply) { r.Name = name } }

func TestTheFirstNodeJudgesTheOthers(t *testing.T) {
	for _, c := range []struct {
		want    string
		replies []reply
	}{
		{"found", []reply{node("a", Empty), node("b", Empty), node("c", Empty)}},
		{"start", []reply{node("b", Empty), node("a", Empty), node("c", Empty)}},
		{"found", []reply{node("c", Seed), node("a", Empty), node("b", Empty)}},
		{"start", []reply{node("a", Empty), node("b", Seed), node("c", Empty)}},
		{"start", []reply{node("a", Empty), node("b", Member, running), node("c", Member, running)}},
		{"start", []reply{node("a", Empty), node("b", Member), node("c", Empty)}},
		{"start", []reply{node("a", Member), node("b", Member), node("c", Member, away)}},
		{"start", []reply{node("a", Member), node("b", Member), node("c", Member, stranger)}},

		// Two empty nodes must not found a router while the one with the data is away.
		{"wait: no node answers at c:6222", []reply{node("a", Empty), node("b", Empty), node("c", Member, away)}},
		{"wait: no node answers at c:6222", []reply{node("a", Empty), node("b", Member, running), node("c", Member, away)}},
		{"wait: no node answers at c:6222", []reply{node("a", Member), node("b", Empty), node("c", Member, away)}},
		{"wait: no node answers", []reply{node("a", Member), node("b", Member, away), node("c", Member, away)}},
		{"wait: the node at c:6222 has another cluster secret", []reply{node("a", Empty), node("b", Empty), node("c", Empty, stranger)}},
		{"wait: two other nodes have one name", []reply{node("a", Empty), node("b", Empty), node("c", Empty, named("b"))}},
		{"wait: another node is named a too", []reply{node("a", Empty), node("b", Empty, named("a")), node("c", Empty)}},

		{"stop: another node is named b too", []reply{node("b", Empty), node("a", Empty, named("b")), node("c", Empty)}},
		{"stop: the node at b:6222 has another cluster secret", []reply{node("a", Empty), node("b", Empty, stranger), node("c", Empty, stranger)}},
		{"stop: the keys", []reply{node("a", Member), node("b", Member, otherKeys, running), node("c", Member, away)}},
		{"stop: this data folder holds a router that ran alone", []reply{node("a", Seed), node("b", Seed), node("c", Seed)}},
		{"stop: this data folder holds a router that ran alone", []reply{node("a", Seed), node("b", Member, running), node("c", Empty)}},
		{"stop: the keys", []reply{node("a", Seed), node("b", Seed, otherKeys), node("c", Empty)}},
		{"wait: two other nodes have the data", []reply{node("a", Empty), node("b", Seed, otherKeys), node("c", Seed)}},
		{"stop: --cluster: a:6222 and a:6222", []reply{node("a", Empty), node("a", Empty), node("c", Empty)}},
	} {
		v, got := judge(c.replies[0].Card, c.replies), "start"
		switch {
		case v.stop != nil:
			got = fmt.Sprint("stop: ", v.stop)
		case v.wait != nil:
			got = fmt.Sprint("wait: ", v.wait)
		case v.founder:
			got = "found"
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v\ngave %s\nwant %s", c.replies, got, c.want)
		}
	}
}

func TestANodeThatIsNotListedStops(t *testing.T) {
	v := judge(node("d", Empty).Card, []reply{node("a", Member), node("b", Member), node("c", Member)})
	if v.stop == nil || !strings.Contains(v.stop.Error(), "none of its addresses leads to this node") {
		t.Errorf("got %+v", v)
	}
}

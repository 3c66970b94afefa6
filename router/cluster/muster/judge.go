package muster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// verdict is what a node does after one round of calls. With neither error, it starts.
type verdict struct {
	stop, wait error
	own        string
	founder    bool
}

// differs returns why two nodes cannot be in one cluster, or nil.
func (c Card) differs(other Card) error {
	switch {
	case c.Name == other.Name && c.Life != other.Life:
		return fmt.Errorf("another node is named %s too; give each its own --node", c.Name)
	case c.Keys != "" && other.Keys != "" && c.Keys != other.Keys:
		return fmt.Errorf("the keys in this data folder are not those of node %s, so the two are different routers; "+
			"a node joins with an empty data folder", other.Name)
	case c.Nodes != other.Nodes:
		return fmt.Errorf("--cluster lists %d nodes here, and %d on node %s; give each the same", c.Nodes, other.Nodes, other.Name)
	case c.Partitions != other.Partitions:
		return fmt.Errorf("--partitions is %d here, and %d on node %s; stop every node to change it", c.Partitions, other.Partitions, other.Name)
	case c.URL != other.URL:
		return fmt.Errorf("--public-url is %s here, and %s on node %s; stop every node to change it", c.URL, other.URL, other.Name)
	}
	return nil
}

func (r reply) objection(own Card) error {
	if r.stranger {
		return fmt.Errorf("the node at %s has another cluster secret; give each the same --cluster-secret-file", r.address)
	}
	if err := own.differs(r.Card); err != nil {
		return err
	}
	if own.Standing == Seed && r.Standing != Empty {
		return fmt.Errorf("this data folder holds a router that ran alone, and node %s has data too; only one node of a new cluster may, "+
			"and every other joins with an empty data folder", r.Name)
	}
	return nil
}

// judge stops a node that is at odds with one that runs, with so many that it
// could never have a quorum, or with another that would found the cluster.
// Otherwise the fault may be the other's.
func judge(own Card, replies []reply) (v verdict) {
	var (
		agreeing           []Card
		absent, objections []error
	)
	quorum := len(replies)/2 + 1
	for _, r := range replies {
		switch objection := r.objection(own); {
		case r.silent != nil:
			absent = append(absent, fmt.Errorf("no node answers at %s: %w", r.address, r.silent))
		case r.Life == own.Life:
			if v.own != "" {
				return verdict{stop: fmt.Errorf("--cluster: %s and %s both lead to this node", v.own, r.address)}
			}
			v.own, agreeing = r.address, append(agreeing, own)
		case objection == nil:
			agreeing = append(agreeing, r.Card)
		case r.Running || !r.stranger && (r.Name == own.Name && r.Life < own.Life || r.Standing == Seed && own.Standing == Seed):
			return verdict{stop: objection}
		default:
			objections = append(objections, objection)
		}
	}
	// An empty node cannot tell who has the latest, so it counts only when all are there.
	members := count(agreeing, Member)
	switch {
	case len(replies)-len(objections) < quorum:
		v.stop = objections[0]
	case v.own == "" && len(absent) == 0:
		v.stop = errors.New("--cluster: none of its addresses leads to this node; list every node, this one too")
	case v.own == "" || members < quorum && len(agreeing) < len(replies) || hasTwins(agreeing):
		v.wait = cmp.Or(errors.Join(append(objections, absent...)...), errors.New("two other nodes have one name"))
	case count(agreeing, Seed) > 1:
		v.wait = errors.New("two other nodes have the data of a router that ran alone; only one node of a new cluster may")
	case members == 0:
		v.founder = slices.MinFunc(agreeing, foundingOrder).Name == own.Name
	}
	return v
}

// foundingOrder puts first the node that has data, and then goes by name.
func foundingOrder(a, b Card) int {
	switch a.Standing {
	case b.Standing:
		return cmp.Compare(a.Name, b.Name)
	case Seed:
		return -1
	}
	return 1
}

func count(cards []Card, standing Standing) (n int) {
	for _, c := range cards {
		if c.Standing == standing {
			n++
		}
	}
	return n
}

func hasTwins(cards []Card) bool {
	names := map[string]bool{}
	for _, c := range cards {
		names[c.Name] = true
	}
	return len(names) < len(cards)
}

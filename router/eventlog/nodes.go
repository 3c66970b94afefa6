package eventlog

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/cluster"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// newsSize is how many bytes of frames go to the other nodes in one message.
	newsSize = 512 << 10

	// newsLag is how long frames that are on their way get before the stream is read for them.
	newsLag = 50 * time.Millisecond
)

// nodes is how a partition works with the other nodes of a cluster. One holds
// its duty, and commits what all of them append. It tells them of each commit,
// as their own replicas learn of one only with the next. While no node holds
// the duty each commits for itself, which is slower but as safe: a commit names
// the sequence that it follows.
type nodes struct {
	relay   func(context.Context, []byte) ([]byte, error)
	askEnd  func(ctx context.Context, atLeast uint64) (uint64, error)
	tellNew func([]byte)
}

func (p *Partition) joinNodes(node *cluster.Node) {
	name := "partition" + strconv.Itoa(p.Number)
	p.Duty, p.queue.replicated = node.Duty(name), !node.Alone()
	p.Duty.After(p.refresh, func(context.Context) {})
	p.relay = cluster.Offer(p.Duty, "append", p.takeRelayed)
	p.askEnd = cluster.Offer(p.Duty, "end", p.reach)
	p.tellNew = cluster.Tell(node, name, p.hear)
}

// Latest is End, once this node has all that was answered on any.
func (p *Partition) Latest(ctx context.Context) (uint64, error) {
	end, err := p.askEnd(ctx, 0)
	if err != nil {
		return 0, err
	}
	return p.reach(ctx, end)
}

// reach returns End once that is at least a sequence that was committed.
func (p *Partition) reach(ctx context.Context, end uint64) (uint64, error) {
	if end <= p.End() {
		return p.End(), nil
	}
	for late := time.After(newsLag); p.End() < end; {
		select {
		case <-p.Beyond(p.End()):
		case <-late:
			p.writing.Lock()
			defer p.writing.Unlock()
			err := p.catchUp(ctx, end)
			return p.End(), err
		}
	}
	return p.End(), nil
}

// tell passes a commit on to the other nodes.
func (p *Partition) tell(frames [][]byte) {
	if p.log.config.Node.Alone() {
		return
	}
	var packed []byte
	for i, frame := range frames {
		if packed = appendFrames(packed, frame); i+1 == len(frames) || len(packed)+len(frames[i+1]) > newsSize {
			p.tellNew(packed)
			packed = packed[:0]
		}
	}
}

// hear takes in another node's commit.
func (p *Partition) hear(packed []byte) {
	p.writing.Lock()
	defer p.writing.Unlock()
	ctx, cancel := p.log.config.Node.WhileCurrent(p.log.life)
	defer cancel()
	first, _ := cutFrame(packed)
	err := p.catchUp(ctx, seqOf(first)-1)
	var entries []*subscriptions.Entry
	for len(packed) > 0 && err == nil {
		var (
			frame []byte
			e     *subscriptions.Entry
		)
		frame, packed = cutFrame(packed)
		if e, err = p.readFrame(frame); err == nil && e.Seq > p.End() {
			entries = append(entries, e)
		}
	}
	if len(entries) > 0 {
		p.admit(entries, entries[len(entries)-1].Seq)
	}
	if err != nil && ctx.Err() == nil {
		p.log.config.Log.Error("cannot follow the log", "partition", p.Number, "error", err)
	}
}

// relayed is the answer to one append of a group that was relayed.
type relayed struct {
	Duplicates []int            `json:"duplicates,omitzero"`
	Failure    *cluster.Failure `json:"failure,omitzero"`
}

// passOn has the partition's holder store a group, and answers each of its
// appends. Each crosses as whether it is the router's, a count, and its frames.
// If the holder is lost it reports false, and what that stored will be taken for repeats.
func (p *Partition) passOn(ctx context.Context, group []*appending) bool {
	var request []byte
	for _, a := range group {
		request, _ = binary.Append(request, binary.BigEndian, a.routers) // fails only on a type of no fixed size
		request = appendFrames(binary.BigEndian.AppendUint32(request, uint32(len(a.frames))), a.frames...)
	}
	answer, err := p.relay(ctx, request)
	if errors.Is(err, broker.ErrUnconfirmed) || errors.Is(err, cluster.ErrMoving) {
		return false
	}
	var answers []relayed
	if err == nil {
		err = json.Unmarshal(answer, &answers)
	}
	for i, a := range group {
		if err != nil {
			a.done <- err
			continue
		}
		for _, j := range answers[i].Duplicates {
			a.duplicate[j] = true
		}
		a.done <- answers[i].Failure.Err()
	}
	return true
}

type passingOnKey struct{}

// takeRelayed stores what passOn sent.
func (p *Partition) takeRelayed(ctx context.Context, request []byte) ([]byte, error) {
	var group []*appending
	for len(request) > 0 {
		a := newAppending(make([]*subscriptions.Entry, binary.BigEndian.Uint32(request[1:])), request[0] != 0)
		request = request[5:]
		for i := range a.entries {
			a.frames[i], request = cutFrame(request)
			e, err := decodeFrame(a.frames[i])
			if err != nil {
				return nil, err
			}
			a.entries[i], a.bytes = e, a.bytes+e.Size
		}
		group = append(group, a)
	}
	if ctx.Value(passingOnKey{}) != nil { // the duty came here meanwhile, and this is the writer itself
		p.store(ctx, group)
	} else {
		p.enqueue(group...)
	}
	answers := make([]relayed, len(group))
	for i, a := range group {
		select {
		case err := <-a.done:
			answers[i].Failure = cluster.FailureOf(err)
		case <-ctx.Done():
			return nil, broker.ErrUnconfirmed
		}
		for j, duplicate := range a.duplicate {
			if duplicate {
				answers[i].Duplicates = append(answers[i].Duplicates, j)
			}
		}
	}
	return json.Marshal(answers)
}

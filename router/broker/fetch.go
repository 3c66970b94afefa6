package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	directGet = "$JS.API.DIRECT.GET."

	// One fetch stops at these sizes.
	fetchMessages = 2048
	fetchBytes    = 2 << 20

	// MaxFetches is how many run at once. Each may load a block of up to 8 MB.
	MaxFetches = 3
)

// Range selects messages from one copy of a stream. Any copy but the leader's
// may lack the latest ones.
type Range struct {
	Stream string `json:"-"`
	Node   string `json:"-"` // this one unless given

	From    uint64 `json:"seq"`
	Count   uint64 `json:"batch"`
	Subject string `json:"next_by_subj,omitzero"`
	Bare    bool   `json:"no_hdr,omitzero"` // fill in only Message.Data, which is cheaper
}

// Message is a stored message. Its headers are left out: they only steered its storing.
type Message struct {
	Subject  string
	Sequence uint64
	At       time.Time
	Data     []byte
}

// Fetch returns the first messages of a range, as many as come cheaply. It
// returns none if the copy has none, or cannot read them.
func (b *Broker) Fetch(ctx context.Context, r Range) (batch []Message, err error) {
	var reader *nats.Conn
	select {
	case reader = <-b.freeReaders:
		defer func() { b.freeReaders <- reader }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	patience := Timeout
	if b.Clustered() {
		patience = answerWithin
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	replies, err := reader.SubscribeSync(reader.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }() // fails only once the connection is closed
	if err := cmp.Or(replies.SetPendingLimits(-1, -1), b.ask(reader, r, replies.Subject)); err != nil {
		return nil, err
	}
	for {
		msg, err := replies.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		switch status := msg.Header.Get("Status"); status {
		case "204", "404": // the end of the batch, or of the stream
			return batch, nil
		case "":
		default:
			return nil, fmt.Errorf("status %s %s", status, msg.Header.Get("Description"))
		}
		m := Message{Data: msg.Data}
		if !r.Bare {
			if m, err = readMessage(msg); err != nil {
				return nil, err
			}
		}
		batch = append(batch, m)
	}
}

func (b *Broker) ask(reader *nats.Conn, r Range, reply string) error {
	r.From, r.Count = max(r.From, 1), min(cmp.Or(r.Count, fetchMessages), fetchMessages)
	request, err := json.Marshal(struct {
		Range
		Bytes int `json:"max_bytes"`
	}{r, fetchBytes})
	if err != nil {
		return err
	}
	if r.Node == "" || r.Node == b.Node() {
		return reader.PublishRequest(directGet+r.Stream, reply, request)
	}
	return reader.PublishRequest(copySubject(r.Node)+r.Stream, reply, request)
}

// readMessage reads a message that was fetched or republished.
func readMessage(msg *nats.Msg) (Message, error) {
	sequence, badSequence := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
	at, badTime := time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
	return Message{msg.Header.Get(jetstream.SubjectHeader), sequence, at, msg.Data}, errors.Join(badSequence, badTime)
}

func copySubject(node string) string { return "copy." + token(node) + "." }

// lendCopies lets other nodes fetch from this one's copies.
func (b *Broker) lendCopies() error {
	prefix, reader := copySubject(b.Node()), b.readers[0]
	_, err := reader.Subscribe(prefix+"*", func(msg *nats.Msg) {
		_ = reader.PublishRequest(directGet+strings.TrimPrefix(msg.Subject, prefix), msg.Reply, msg.Data) // the other node asks again
	})
	return err
}

package federation

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/seal"
	"github.com/bdi-router/bdi-router/channels"
	"github.com/bdi-router/bdi-router/epcis/notification"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	maxCursor = 512

	// readSize spares system calls, as the decoder asks for little at a time.
	readSize = 64 << 10
)

// notificationID admits what is safe in a header.
var notificationID = regexp.MustCompile(`^[!-~]{1,200}$`)

// run is neighbours in a batch that share a seal, and are checked together.
type run struct {
	first   int // its place in the batch
	parts   []seal.Parts
	checked []*notification.Relayed
}

// readBatch checks runs on all cores while it reads on, as the peer sends
// nothing more until it has the answer.
func (p *peer) readBatch(ctx context.Context, sub *subscriptions.Subscription, body io.Reader) (batch []*notification.Relayed, err error) {
	var finding sync.Mutex // a new key is fetched once, and the other runs wait for it
	key := func(t *jwt.Token) (any, error) {
		finding.Lock()
		defer finding.Unlock()
		return p.key(ctx, t)
	}
	checking, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	checking.SetLimit(runtime.GOMAXPROCS(0))
	var runs []*run
	err = readRuns(body, func(r *run) error {
		runs = append(runs, r)
		checking.Go(func() error { return p.checkRun(&seal.Checker{Key: key}, sub, r) })
		return failed.Err()
	})
	if err := cmp.Or(checking.Wait(), err); err != nil {
		return nil, err
	}
	for _, r := range runs {
		batch = append(batch, r.checked...)
	}
	return batch, nil
}

func readRuns(body io.Reader, take func(*run) error) error {
	decoder := jsontext.NewDecoder(bufio.NewReaderSize(body, readSize))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '[' {
		return problem.In("body", "send a JSON array of CloudEvents")
	}
	var splitter seal.Splitter
	r := &run{}
	for place := 0; decoder.PeekKind() != ']'; place++ {
		parts, err := splitter.Next(decoder)
		if err != nil {
			return unreadable(decoder, place, err)
		}
		if place == maxBatch {
			return problem.TooLarge.New("body: a batch has at most %d notifications", maxBatch)
		}
		if place > 0 && parts.Seal != r.parts[0].Seal {
			if err := take(r); err != nil {
				return err
			}
			r = &run{first: place}
		}
		r.parts = append(r.parts, parts)
	}
	return take(r)
}

func unreadable(decoder *jsontext.Decoder, place int, err error) error {
	if unread, ok := errors.AsType[*problem.Problem](err); ok {
		return unread
	}
	// The decoder's own error could quote the notification.
	if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem.In("body", "it is not valid JSON after byte %d", decoder.InputOffset())
	}
	return badNotification(place, err)
}

func badNotification(place int, err error) error {
	return problem.In("body", "notification %d: %.500v", place+1, err)
}

func (p *peer) checkRun(checker *seal.Checker, sub *subscriptions.Subscription, r *run) (err error) {
	r.checked = make([]*notification.Relayed, len(r.parts))
	for i := range r.parts {
		if r.checked[i], err = p.checkEvent(checker, sub, &r.parts[i]); err != nil {
			return badNotification(r.first+i, err)
		}
	}
	r.parts = nil
	return nil
}

func (p *peer) checkEvent(checker *seal.Checker, sub *subscriptions.Subscription, parts *seal.Parts) (*notification.Relayed, error) {
	claims, err := checker.CheckParts(parts)
	if err != nil {
		return nil, err
	}
	if claims.Issuer != p.described.Load().ID || claims.Subscription != sub.ID {
		return nil, errors.New("its seal is for another router or subscription")
	}
	relayed := &notification.Relayed{Event: parts.JSON(), Cursor: parts.Cursor}
	n := &relayed.Notification
	// The decoder's own error could quote the notification.
	if json.Unmarshal(parts.Content, n) != nil {
		return nil, errors.New("an attribute, or a member of data, is of the wrong type")
	}
	n.Cursor, n.Seal, n.SealPath = parts.Cursor, parts.Seal, parts.Path
	return relayed, checkNotification(n, sub.Mirror)
}

func checkNotification(n *notification.Notification, m *subscriptions.Mirror) error {
	// A view may withhold lower levels of a channel's name, but never the first.
	top, _, _ := strings.Cut(m.Channel, ".")
	switch {
	case n.SpecVersion != "1.0" || n.Source == "" || n.Time.IsZero():
		return errors.New(`give specversion "1.0", a source and a time`)
	case !notificationID.MatchString(n.ID):
		return errors.New("id: use 1 to 200 visible ASCII characters")
	case n.Cursor == "" || len(n.Cursor) > maxCursor:
		return fmt.Errorf("cursor: use 1 to %d bytes", maxCursor)
	case n.Owner != m.Owner || !channels.Within(n.Type, top) || channels.CheckName("type", n.Type, channels.MaxName) != nil:
		return fmt.Errorf("its owner and type are not those of the subscription, which is to %s of %s", m.Channel, m.Owner)
	case n.Data.Link != "":
		return channels.CheckLink(n.Data.Link)
	}
	return nil
}

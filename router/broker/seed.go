package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/router/await"
)

// Seed copies into a new cluster the store of a router that ran alone in dir,
// and returns once every replica has it. It leaves that store as it is, and can
// be repeated.
func (b *Broker) Seed(ctx context.Context, dir string) error {
	alone, err := Build(dir, b.config.Encryption)
	if err != nil {
		return err
	}
	defer alone.broker.Stop()
	if err := alone.broker.requireSettled(ctx); err != nil {
		return err
	}
	names, _, err := alone.broker.Streams(ctx)
	for _, name := range names {
		if err == nil {
			b.config.Log.Info("copying a stream into the cluster", "stream", name)
			err = b.copyFrom(ctx, alone.broker, name)
		}
	}
	return err
}

func (b *Broker) requireSettled(ctx context.Context) error {
	streams, settled := b.JetStream.ListStreams(ctx), true
	for info := range streams.Info() {
		settled = settled && (info.State.Msgs == 0 || !strings.HasPrefix(info.Config.Name, JournalPrefix))
	}
	if !settled {
		return errors.New("the router that ran alone in this data folder did not stop cleanly; start it once without --cluster, and stop it")
	}
	return streams.Err()
}

func (b *Broker) copyFrom(ctx context.Context, source *Broker, name string) error {
	stream, err := source.Stream(ctx, name)
	if err != nil {
		return err
	}
	chunks, err := b.beginRestore(ctx, stream.CachedInfo().Config)
	if err != nil {
		return fmt.Errorf("create stream %s: %w", name, err)
	}
	dump, err := source.Dump(ctx, name, chunks, func() {})
	if err == nil {
		_, err = chunks.send(nil) // which marks the end
	}
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = b.awaitCopies(ctx, dump)
	}
	if err != nil {
		return fmt.Errorf("copy stream %s into the cluster: %w", name, err)
	}
	return nil
}

// restoring takes a dump in chunks.
type restoring struct {
	broker  *Broker
	ctx     context.Context
	subject string
}

// beginRestore first removes what an earlier attempt has left.
func (b *Broker) beginRestore(ctx context.Context, config jetstream.StreamConfig) (chunks restoring, err error) {
	config.Replicas, config.MaxAge = Replicas, 0
	request, err := jsonv1.Marshal(struct {
		Config jetstream.StreamConfig `json:"config"`
	}{config})
	if err != nil {
		return chunks, err
	}
	chunks = restoring{broker: b, ctx: ctx}
	err = b.Insist(ctx, func(ctx context.Context) (err error) {
		if err := b.JetStream.DeleteStream(ctx, config.Name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		chunks.subject, err = restoring{b, ctx, "$JS.API.STREAM.RESTORE." + config.Name}.send(request)
		return err
	})
	return chunks, err
}

func (r restoring) Write(chunk []byte) (n int, err error) {
	if len(chunk) > 0 {
		_, err = r.send(chunk)
	}
	return len(chunk), err
}

// send returns the subject for the chunks, if the answer names one.
func (r restoring) send(data []byte) (string, error) {
	ctx, cancel := context.WithTimeout(r.ctx, Timeout)
	defer cancel()
	reply, err := r.broker.Conn.RequestWithContext(ctx, r.subject, data)
	// The node that restores names the subject over the system account's route,
	// which can overtake its subscription on ours. Insist will not do: a chunk
	// that was merely not answered may have been taken.
	for errors.Is(err, nats.ErrNoResponders) && await.Pause(ctx, askAgain) == nil {
		reply, err = r.broker.Conn.RequestWithContext(ctx, r.subject, data)
	}
	if err != nil || len(reply.Data) == 0 {
		return "", err
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Subject string              `json:"deliver_subject"`
	}
	if err = json.Unmarshal(reply.Data, &answer); answer.Error != nil {
		err = answer.Error
	}
	return answer.Subject, err
}

func (b *Broker) awaitCopies(ctx context.Context, dump Dump) error {
	for {
		stream, err := b.Stream(ctx, dump.Name)
		if err != nil {
			return err
		}
		if err := dump.matches(stream); err != nil {
			return err
		}
		replicas := stream.CachedInfo().Cluster.Replicas
		if len(replicas) == Replicas-1 && !slices.ContainsFunc(replicas, func(r *jetstream.PeerInfo) bool { return !r.Current || r.Lag > 0 }) {
			return nil
		}
		if err := await.Pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

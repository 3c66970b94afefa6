package routertest

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/operations"
)

// Submit posts to a path that answers with a new operation.
func (p *Party) Submit(path, body string, headers ...string) wire.Operation {
	p.T.Helper()
	return As[wire.Operation](p.Call("POST "+path, body, headers...).Must(http.StatusAccepted))
}

// Operation fetches an operation.
func (p *Party) Operation(id string) wire.Operation {
	p.T.Helper()
	return As[wire.Operation](p.Call("GET /v1/operations/"+id, "").Must(http.StatusOK))
}

// Ends waits for an operation to end, which it must with this status.
func (p *Party) Ends(id string, status wire.OperationStatus) (o wire.Operation) {
	p.T.Helper()
	Eventually(p.T, "operation "+id+" to end", func() bool {
		o = p.Operation(id)
		return o.Status.Final()
	})
	if o.Status != status {
		p.T.Fatalf("the operation is %+v, want it %s", o, status)
	}
	return o
}

// Carry is Submit, and waits for the operation to succeed.
func (p *Party) Carry(path, body string, headers ...string) wire.Operation {
	p.T.Helper()
	return p.Ends(p.Submit(path, body, headers...).ID, wire.OperationSucceeded)
}

// Download fetches an operation's result.
func (p *Party) Download(o wire.Operation) []byte {
	p.T.Helper()
	return p.Call("GET "+o.Result, "").Must(http.StatusOK).Body
}

// Files counts the files of operations in a broker's store.
func Files(t testing.TB, b *broker.Broker) int {
	t.Helper()
	stream, err := b.JetStream.Stream(t.Context(), operations.FileStream)
	if err != nil {
		t.Fatal(err)
	}
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))
	if err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(info.State.Subjects, func(subject string, _ uint64) bool { return strings.HasSuffix(subject, ".mark") })
	return len(info.State.Subjects)
}

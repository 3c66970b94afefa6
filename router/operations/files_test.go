package operations_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/operations"
)

var secrets = bytes.Repeat([]byte("secret"), 1<<18) // 1.5 MiB

func writing(content []byte) func(io.Writer) error {
	return func(out io.Writer) error { _, err := out.Write(content); return err }
}

func (f *fixture) stream() jetstream.Stream {
	stream, err := f.broker.JetStream.Stream(f.t.Context(), operations.FileStream)
	f.ok(err)
	return stream
}

func (f *fixture) subjects(filter string) []string {
	info, err := f.stream().Info(f.t.Context(), jetstream.WithSubjectFilter(filter))
	f.ok(err)
	return slices.Collect(maps.Keys(info.State.Subjects))
}

const marks = "file.*.*.mark"

func (f *fixture) awaitFiles(n int) {
	f.t.Helper()
	f.eventually("a number of files", func() bool { return len(f.subjects(">"))-len(f.subjects(marks)) == n })
}

func (f *fixture) download(n node, id string) ([]byte, error) {
	f.eventually("the node to know the result", func() bool { o, _ := n.Get(anna, id); return o.Result != "" })
	var result bytes.Buffer
	_, write, err := n.Result(anna, id)
	f.ok(err)
	err = write(&result)
	return result.Bytes(), err
}

// stalledUpload returns once a chunk of its content is stored. Finish lets it go on.
func (f *fixture) stalledUpload(n node, content []byte) (finish func() (wire.Operation, error)) {
	body, feed := io.Pipe()
	var submitted wire.Operation
	done := make(chan error)
	go func() {
		var err error
		submitted, err = n.kinds["plain"].Submit(f.t.Context(), anna, &order{Parameters: "echo", Upload: func(out io.Writer) error {
			_, err := io.Copy(out, body)
			return err
		}})
		done <- err
	}()
	_, err := feed.Write(content)
	f.ok(err)
	return func() (wire.Operation, error) {
		feed.Close()
		err := <-done
		return submitted, err
	}
}

func TestFilesAreEncryptedAndBounded(t *testing.T) {
	f := newFixture(t)
	copied := func(caller authz.Caller, kind string, want wire.OperationStatus) wire.Operation {
		return f.await(want, f.submit(caller, kind, order{Parameters: "copy"}))
	}
	annas := copied(anna, "plain", wire.OperationSucceeded)
	f.stop()
	f.start()
	if stored, err := f.stream().GetMsg(t.Context(), 2); err != nil || bytes.Contains(stored.Data, []byte("secret")) {
		t.Fatalf("a chunk is in the clear, or %v", err)
	}
	if result, err := f.download(f.node, annas.ID); err != nil || !bytes.Equal(result, secrets) || annas.ResultSize != 6<<18 {
		t.Errorf("the result has %d bytes, of %d: %v", len(result), annas.ResultSize, err)
	}

	refused := func(caller authz.Caller, kind, why string) {
		t.Helper()
		if got := copied(caller, kind, wire.OperationFailed).Error; !strings.Contains(got, why) {
			t.Errorf("got %q, want %q", got, why)
		}
	}
	refused(anna, "plain", "a party's imports and results may take 2.0 MiB")
	refused(operator, "routers", "3.0 MiB in all")
	f.ok(f.DeleteResult(t.Context(), anna, annas.ID))
	f.room.Store(100 << 20)
	refused(anna, "plain", "disk is too full")
	if _, err := f.kinds["plain"].Submit(t.Context(), anna, &order{Upload: writing(nil)}); problem.KindOf(err) != problem.Full {
		t.Errorf("an upload gave %v", err)
	}
	f.awaitFiles(0)
	f.room.Store(1 << 40)
	copied(anna, "plain", wire.OperationSucceeded)
}

func TestAnUploadOnAnotherNodeCountsAndIsNotSwept(t *testing.T) {
	f := newFixture(t)
	other, content := f.join(), secrets[:800<<10]
	finish := f.stalledUpload(other, content)
	if _, err := f.kinds["plain"].Submit(t.Context(), anna, &order{Upload: writing(slices.Concat(secrets, secrets[:1000]))}); problem.KindOf(err) != problem.Full {
		t.Errorf("beside it, an upload gave %v", err)
	}
	_, err := f.broker.JetStream.Publish(t.Context(), "file.p.op_left.1", []byte("by a run"))
	f.ok(err)
	f.clock.Move(2 * time.Minute)
	f.eventually("a sweep", func() bool { return len(f.subjects("file.p.>")) == 0 })

	submitted, err := finish()
	f.ok(err)
	if result, err := f.download(other, submitted.ID); err != nil || !bytes.Equal(result, content) {
		t.Errorf("the result has %d bytes: %v", len(result), err)
	}
	f.awaitFiles(1)
	f.ok(other.Delete(t.Context(), anna, submitted.ID))
	f.awaitFiles(0)
}

func TestAnUploadWhoseMarkExpiresIsSweptAndFails(t *testing.T) {
	f := newFixture(t)
	finish := f.stalledUpload(f.join(), secrets)
	mark, err := f.stream().GetLastMsgForSubject(t.Context(), marks)
	f.ok(err)
	if mark.Header.Get(jetstream.MsgTTLHeader) == "" {
		t.Fatalf("the mark would never expire: %v", mark.Header)
	}
	f.ok(f.stream().DeleteMsg(t.Context(), mark.Sequence))
	f.clock.Move(2 * time.Minute)
	f.awaitFiles(0)
	if _, err := finish(); problem.KindOf(err) != problem.Gone {
		t.Errorf("the upload gave %v", err)
	}
	f.awaitFiles(0)
}

func TestTheWorkMovesBetweenNodes(t *testing.T) {
	f := newFixture(t)
	other, id := f.join(), f.submit(anna, "resumes", order{Parameters: "stall"})
	for run, holder := range []node{other, f.node} {
		f.eventually("a part of the result", func() bool { return len(f.subjects(fmt.Sprint("file.*.*.", run+1))) == 1 })
		f.release()
		f.hold(holder)
	}
	close(f.gate("stall"))
	if result, err := f.download(other, id); err != nil || !bytes.Equal(result, secrets) {
		t.Errorf("the result has %d bytes: %v", len(result), err)
	}
	f.awaitFiles(1)
}

func TestAFileThatLacksAChunkIsNeverTakenForWhole(t *testing.T) {
	f := newFixture(t)
	result := f.await(wire.OperationSucceeded, f.submit(anna, "plain", order{Parameters: "copy"})).ID
	sleeper := f.submit(bert, "plain", order{Parameters: "echo", Upload: writing(nil), Timing: wire.Timing{StartAfter: f.clock.Now().Add(time.Minute)}})
	for _, subject := range []string{"file.*." + result + ".1", "file.*." + sleeper + ".0"} {
		last, err := f.stream().GetLastMsgForSubject(t.Context(), subject)
		f.ok(err)
		f.ok(f.stream().DeleteMsg(t.Context(), last.Sequence))
	}
	if _, err := f.download(f.node, result); problem.KindOf(err) != problem.Gone {
		t.Errorf("the download gave %v", err)
	}
	f.clock.Move(time.Minute)
	if failed := f.await(wire.OperationFailed, sleeper); !strings.Contains(failed.Error, "no longer whole") {
		t.Errorf("the operation with the upload is %+v", failed)
	}
}

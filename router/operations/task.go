package operations

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// reportEvery is how often progress alone causes a write.
const reportEvery = 250 * time.Millisecond

// Task is one run of an operation. It is for one goroutine.
type Task[P, C any] struct {
	*run

	// Caller is who submitted it. Its rights may have ended since.
	Caller     authz.Caller
	Object     Object
	Parameters P

	// The work changes these, and then calls Save or Report.
	Checkpoint C
	Progress   wire.Progress
}

// Save stores the checkpoint and the progress.
func (t *Task[P, C]) Save(ctx context.Context) error {
	checkpoint, err := json.Marshal(t.Checkpoint)
	if err != nil {
		return err
	}
	return t.update(ctx, func(o *operation) { o.Checkpoint, o.Interruptions = checkpoint, 0 })
}

// run is a Task without its types.
type run struct {
	service  *Service
	began    *operation
	progress *wire.Progress
	reported time.Time
	result   *file
}

var errOvertaken = errors.New("the operation has been taken up by another run")

// update changes the operation, and its progress, if this is still its run.
func (r *run) update(ctx context.Context, change func(*operation)) error {
	r.reported = time.Now()
	_, err := r.service.update(ctx, r.began.ID, func(o *operation) error {
		if o.Run != r.began.Run || o.Status != wire.OperationRunning {
			return errOvertaken
		}
		o.Progress = *r.progress
		change(o)
		return nil
	})
	return err
}

// Report stores the progress now and then. It is cheap to call often.
func (r *run) Report(ctx context.Context) {
	if time.Since(r.reported) >= reportEvery {
		_ = r.update(ctx, func(*operation) {}) // whatever is wrong shows at the next write that matters
	}
}

// Log adds an entry to the operation's log.
func (r *run) Log(ctx context.Context, format string, args ...any) error {
	return r.update(ctx, func(o *operation) { o.note(r.service.now(), format, args...) })
}

// Upload opens what Order.Upload wrote.
func (r *run) Upload(ctx context.Context) (io.Reader, error) {
	return r.service.readFile(ctx, r.began.File)
}

// Result writes the file that the owner can download once the operation has succeeded.
func (r *run) Result(ctx context.Context, contentType string, write func(io.Writer) error) error {
	result, err := r.service.writeFile(ctx, r.began, write)
	if err == nil {
		r.result, result.ContentType = result, contentType
	}
	return err
}

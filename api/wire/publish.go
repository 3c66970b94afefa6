package wire

import (
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
)

// Published answers a publish, with one receipt for each event, in order.
type Published struct {
	Notifications []Receipt `json:"notifications"`
}

// Receipt says that an event is on disk.
type Receipt struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate" doc:"The event had been published before, and is not sent again."`
	Cut       string `json:"cut,omitzero" doc:"Why a notification that was forwarded to here is not passed on."`
}

// CaptureJob is the outcome of a call to the EPCIS capture interface.
type CaptureJob struct {
	CaptureID             string             `json:"captureID"`
	CreatedAt             time.Time          `json:"createdAt"`
	FinishedAt            time.Time          `json:"finishedAt"`
	Running               bool               `json:"running"`
	Success               bool               `json:"success"`
	CaptureErrorBehaviour string             `json:"captureErrorBehaviour" enum:"rollback,proceed"`
	Errors                []*problem.Problem `json:"errors"`
}

// Over NATS, a publish is a request on PublishSubjects and the channel's name.
const (
	PublishSubjects = "bdi.publish."
	OwnerHeader     = "Bdi-Owner" // names another owner than the caller
)

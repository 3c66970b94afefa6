package wire

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// OperationStatus is where an operation stands.
type OperationStatus string

// The statuses. The last three are final.
const (
	OperationSleeping   OperationStatus = "sleeping" // until its startAfter
	OperationNotStarted OperationStatus = "notstarted"
	OperationRunning    OperationStatus = "running"
	OperationSucceeded  OperationStatus = "succeeded"
	OperationFailed     OperationStatus = "failed"
	OperationCancelled  OperationStatus = "cancelled"
)

// Final reports whether the operation has ended.
func (s OperationStatus) Final() bool {
	return s == OperationSucceeded || s == OperationFailed || s == OperationCancelled
}

// Operation is a piece of long work.
type Operation struct {
	ID         string          `json:"jobid"`
	Created    time.Time       `json:"createdDateTime"`
	LastAction time.Time       `json:"lastActionDateTime" doc:"The time of the last entry in its log."`
	Name       string          `json:"name" doc:"Its type."`
	Exclusive  bool            `json:"exclusive"`
	Status     OperationStatus `json:"status" enum:"sleeping,notstarted,running,succeeded,failed,cancelled"`
	Progress   Progress        `json:"progress"`
	Log        string          `json:"log" doc:"The path of its log."`

	Owner      string         `json:"owner"`
	StartAfter time.Time      `json:"startAfter,omitzero"`
	ObjectType string         `json:"objectType,omitzero" enum:"channel,subscription"`
	ObjectID   string         `json:"objectId,omitzero"`
	Parameters jsontext.Value `json:"parameters,omitzero"`

	Error      string `json:"error,omitzero" doc:"Why it failed."`
	Result     string `json:"result,omitzero" doc:"The path of the file that it made."`
	ResultSize int64  `json:"resultSize,omitzero"`
}

// Progress is how far an operation has come.
type Progress struct {
	Done     int64  `json:"done"`
	Total    int64  `json:"total,omitzero" doc:"Left out where it is not known."`
	Unit     string `json:"unit,omitzero"`
	Repeated int64  `json:"repeated,omitzero" doc:"Of an import's events that are done, those that had been published before."`
}

// LogEntry is a line of an operation's log.
type LogEntry struct {
	DateTime time.Time `json:"DateTime"`
	Entry    string    `json:"Entry"`
}

// OperationQuery asks for a list of operations.
type OperationQuery struct {
	Sort   string          `query:"sort" enum:"createdDateTime,lastActionDateTime"`
	Order  string          `query:"order" enum:"asc,desc"`
	Status OperationStatus `query:"status" enum:"sleeping,notstarted,running,succeeded,failed,cancelled"`
	Name   string          `query:"name"`
	Paging
}

// Timing says when and how an operation runs. An import takes it in its query.
type Timing struct {
	StartAfter time.Time `json:"startAfter,omitzero" query:"startAfter" doc:"It sleeps until then."`
	Exclusive  bool      `json:"exclusive,omitzero" query:"exclusive" doc:"It runs alone and locks the API (operator)."`
}

// Stretch is a part of the log.
type Stretch struct {
	After string `json:"after,omitzero" doc:"A time of publishing or a cursor; the earliest unless given."`
	Until string `json:"until,omitzero" doc:"A time of publishing or a cursor; the moment it starts unless given."`
}

// ChannelExport asks for a channel's notifications as JSON Lines.
type ChannelExport struct {
	Stretch
	Timing
}

// TrailExport asks for an audit trail as a file.
type TrailExport struct {
	Label        string `json:"label,omitzero" doc:"Only entries whose label begins so."`
	Subscription string `json:"subscription,omitzero"`
	Router       bool   `json:"router,omitzero" doc:"The router's own trail (operator)."`
	Format       string `json:"format,omitzero" enum:"jsonl,csv"`
	Stretch
	Timing
}

// BulkRedrive sends the dead letters of many subscriptions again.
type BulkRedrive struct {
	Subscriptions []string `json:"subscriptions,omitzero" doc:"All of yours unless given."`
	Timing
}

// Purge removes notifications for good.
type Purge struct {
	Before time.Time `json:"before,omitzero" doc:"Those published before this time."`
	All    bool      `json:"all,omitzero" doc:"Of a channel: all of them. Give this or before."`
	Timing
}

// Confirmation puts back in force what a restore has suspended.
type Confirmation struct {
	Everyone bool `json:"everyone,omitzero" doc:"For every owner (operator)."`
}

// Confirmed counts what a confirmation put back in force.
type Confirmed struct {
	Owners        int `json:"owners" doc:"Those whose publishers, publish keys, policies and services work again."`
	Subscriptions int `json:"subscriptions"`
}

package wire

import "time"

// Delivery is the health of a subscription's pushes.
type Delivery struct {
	Lag           int       `json:"lag" doc:"Notifications not yet delivered."`
	LagIsPartial  bool      `json:"lagIsPartial,omitzero" doc:"The backlog is too long to count; lag is a lower bound."`
	OldestWaiting time.Time `json:"oldestWaiting,omitzero" doc:"When the oldest of them was published."`
	Retrying      int       `json:"retrying" doc:"Those of them that have failed and await a retry."`
	DeadLetters   int       `json:"deadLetters"`
	Replays       int       `json:"replays,omitzero" doc:"Replays not yet finished."`
	LastSuccess   time.Time `json:"lastSuccess,omitzero"`
	Waiting       string    `json:"waiting,omitzero" doc:"Why the whole sink is on hold."`
	BreakerOpen   bool      `json:"breakerOpen,omitzero"`
	Failures      []Failure `json:"failures,omitzero" doc:"The latest failed attempts, newest first."`
	LastGap       time.Time `json:"lastGap,omitzero" doc:"When retention last removed notifications before they were delivered."`
}

// Counting says how long a call counts the lag.
type Counting struct {
	Quick bool `query:"quick" doc:"Count the lag for at most 50 ms, so that a long backlog does not hold up the answer."`
}

// Failure is one failed attempt.
type Failure struct {
	At           time.Time `json:"at"`
	Notification string    `json:"notification"`
	Attempt      int       `json:"attempt"`
	Cause        string    `json:"cause"`
}

// DeadLetter is a notification whose retries ran out.
type DeadLetter struct {
	ID       string    `json:"id" doc:"The notification's id."`
	Cursor   string    `json:"cursor"`
	Attempts int       `json:"attempts"`
	At       time.Time `json:"at"`
	Cause    string    `json:"cause"`

	Subject string `json:"subject,omitzero" doc:"As the grant shows it now. Left out for those not read within 100 ms."`
	Label   string `json:"label,omitzero" doc:"Likewise."`
}

// Redrive sends dead letters again.
type Redrive struct {
	IDs []string `json:"ids,omitzero" doc:"All of them unless given."`
}

// Redriven counts the dead letters that are on their way again.
type Redriven struct {
	Redriven int `json:"redriven"`
}

// Replay pushes notifications again.
type Replay struct {
	From string `json:"from" doc:"earliest, a time of publishing, or the cursor after which to begin."`
}

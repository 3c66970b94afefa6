package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
)

// The use cases that requests on the job subject call.
const (
	CreateJob          = "jobs.create"
	DeleteJob          = "jobs.delete"
	DeleteRecurringJob = "jobs.deleteRecurring"
)

// JobRequest is a kind of request on the job subject.
type JobRequest struct {
	Kind, UseCase string
	Param         string // that the body gives, if the use case takes no body
}

// JobRequests are all the kinds.
var JobRequests = []JobRequest{
	{"CreateJob", CreateJob, ""},
	{"DeleteScheduleJob", DeleteJob, "Id"},
	{"DeleteRecurringJob", DeleteRecurringJob, "name"},
}

const jobPath = "/v1/jobs/{Id}"

// ByJob names the job that a call is about.
type ByJob struct {
	ID string `path:"Id"`
}

type jobName struct {
	Name string `query:"name" doc:"The Name of a recurring job."`
}

type jobFiring struct {
	ByJob
	Key string `header:"Idempotency-Key" doc:"Calls with the same key publish once."`
}

func (t *Table) addJobs() {
	add(t, Spec{Name: CreateJob, Route: "POST /v1/jobs", Status: http.StatusCreated, Summary: "Ask to be notified at a time or on a schedule, or replace a job"}, withBody(t.Jobs.Create))

	add(t, Spec{Name: "jobs.list", Route: "GET /v1/jobs", Summary: "List your jobs"},
		func(_ context.Context, caller authz.Caller, in wire.JobQuery) (wire.List[wire.Job], error) {
			return t.Jobs.Jobs(caller, in), nil
		})

	add(t, Spec{Name: "jobs.get", Route: "GET " + jobPath, Summary: "Get a job and its next five due times"},
		func(_ context.Context, caller authz.Caller, in ByJob) (wire.Job, error) {
			return t.Jobs.Job(caller, in.ID)
		})

	add(t, Spec{Name: "jobs.history", Route: "GET " + jobPath + "/history", Summary: "List a job's latest runs"},
		func(_ context.Context, caller authz.Caller, in ByJob) (wire.List[wire.JobRun], error) {
			return t.Jobs.History(caller, in.ID)
		})

	add(t, Spec{Name: DeleteJob, Route: "DELETE " + jobPath, Status: http.StatusNoContent, Summary: "Delete a job"},
		func(ctx context.Context, caller authz.Caller, in ByJob) (none, error) {
			return none{}, t.Jobs.Delete(ctx, caller, in.ID)
		})

	add(t, Spec{Name: DeleteRecurringJob, Route: "DELETE /v1/jobs", Status: http.StatusNoContent, Summary: "Delete a recurring job by its name"},
		func(ctx context.Context, caller authz.Caller, in jobName) (none, error) {
			return none{}, t.Jobs.DeleteRecurring(ctx, caller, in.Name)
		})

	add(t, Spec{Name: "jobs.pause", Route: "POST " + jobPath + "/pause", Summary: "Keep a job from firing"},
		func(ctx context.Context, caller authz.Caller, in ByJob) (wire.Job, error) {
			return t.Jobs.Pause(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "jobs.resume", Route: "POST " + jobPath + "/resume", Summary: "Let a paused job fire again"},
		func(ctx context.Context, caller authz.Caller, in ByJob) (wire.Job, error) {
			return t.Jobs.Resume(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "jobs.fire", Route: "POST " + jobPath + "/fire", Summary: "Fire a job now, and leave its due times as they are"},
		func(ctx context.Context, caller authz.Caller, in jobFiring) (wire.JobRun, error) {
			return t.Jobs.FireNow(ctx, caller, in.ID, in.Key)
		})
}

package console

import (
	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/wire"
)

// A job's id and a rule's name are a party's own text, so they go in the query.
var workPages = []page{
	{path: "/jobs", template: "jobs", section: "jobs", live: true, load: listOf[wire.Job]("jobs.list")},
	{path: "/job", template: "job", section: "jobs", live: true, load: job, actions: actions{
		"pause":  act("jobs.pause", byJob, nil, "The job is paused."),
		"resume": act("jobs.resume", byJob, nil, "The job fires again."),
		"fire":   act("jobs.fire", byJob, nil, "The job has fired."),
		"delete": remove(api.DeleteJob, byJob, "jobs", "The job is deleted."),
	}},
	{path: "/operations", template: "operations", section: "operations", live: true, load: func(v *visit) (any, error) {
		return call[wire.List[wire.Operation]](v, "operations.list", v.paged(args{"sort": "createdDateTime", "order": "desc"}), nil)
	}},
	{path: "/operations/{id}", template: "operation", section: "operations", live: true, load: operation, actions: actions{
		"cancel": act("operations.cancel", byID, nil, "The operation is being cancelled."),
		"delete": remove("operations.delete", byID, "operations", "The operation is removed."),
	}},
	{path: "/operations/{id}/result", section: "operations", load: operationResult},
	{path: "/rules", template: "rules", section: "rules", live: true, load: listOf[wire.Rule]("rules.list")},
	{path: "/rule", template: "rule", section: "rules", live: true, load: rule, actions: actions{"redrive": func(v *visit) error {
		again, err := call[wire.Redriven](v, "rules.redrive", byRule(v), wire.RuleRedrive{Destination: v.form.values.Get("destination")})
		return v.leave(err, v.self(), redriven(again))
	}}},
}

func listOf[Item any](name string) func(*visit) (any, error) {
	return func(v *visit) (any, error) { return call[wire.List[Item]](v, name, v.paged(args{}), nil) }
}

func byJob(v *visit) args  { return args{"Id": v.r.URL.Query().Get("id")} }
func byRule(v *visit) args { return args{"rule": v.r.URL.Query().Get("name")} }

// withLog fetches something, and then the list of what has happened to it.
func withLog[Thing, Line any](v *visit, with args, get, log string) (data struct {
	It  Thing
	Log wire.List[Line]
}, err error) {
	if data.It, err = call[Thing](v, get, with, nil); err == nil {
		data.Log, err = call[wire.List[Line]](v, log, with, nil)
	}
	return data, err
}

func job(v *visit) (any, error) {
	return withLog[wire.Job, wire.JobRun](v, byJob(v), "jobs.get", "jobs.history")
}

func operation(v *visit) (any, error) {
	return withLog[wire.Operation, wire.LogEntry](v, byID(v), "operations.get", "operations.log")
}

func rule(v *visit) (any, error) {
	return withLog[wire.Rule, wire.Activity](v, quickly(byRule(v)), "rules.get", "rules.activity")
}

func operationResult(v *visit) (any, error) {
	return nil, v.download("operations.result", byID(v), v.r.PathValue("id"))
}

package api

import (
	"context"
	"net/http"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/publish"
)

const operationsPath = "/v1/operations"

func (t *Table) addOperations() {
	add(t, Spec{Name: "operations.list", Route: "GET " + operationsPath, Vital: true, Summary: "List your operations, or as operator everyone's"},
		func(_ context.Context, caller authz.Caller, in wire.OperationQuery) (wire.List[wire.Operation], error) {
			return t.Operations.List(caller, in), nil
		})

	add(t, Spec{Name: "operations.get", Route: "GET " + operationsPath + "/{id}", Vital: true, Summary: "Get an operation"},
		func(_ context.Context, caller authz.Caller, in ByID) (wire.Operation, error) {
			return t.Operations.Get(caller, in.ID)
		})

	add(t, Spec{Name: "operations.log", Route: "GET " + operationsPath + "/log/{id}", Vital: true, Summary: "Get an operation's log"},
		func(_ context.Context, caller authz.Caller, in ByID) (wire.List[wire.LogEntry], error) {
			return t.Operations.Log(caller, in.ID)
		})

	add(t, Spec{Name: "operations.cancel", Route: "POST " + operationsPath + "/cancel/{id}", Vital: true, Summary: "Cancel an operation"},
		func(ctx context.Context, caller authz.Caller, in ByID) (wire.Operation, error) {
			return t.Operations.Cancel(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "operations.delete", Route: "DELETE " + operationsPath + "/{id}", Vital: true, Status: http.StatusNoContent, Summary: "Remove an operation that is not running"},
		func(ctx context.Context, caller authz.Caller, in ByID) (none, error) {
			return none{}, t.Operations.Delete(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "operations.result", Route: "GET " + operationsPath + "/result/{id}", Vital: true, Summary: "Download the file that your operation has made"},
		func(_ context.Context, caller authz.Caller, in ByID) (file Download, err error) {
			file.ContentType, file.Write, err = t.Operations.Result(caller, in.ID)
			return file, err
		})

	add(t, Spec{Name: "operations.deleteResult", Route: "DELETE " + operationsPath + "/result/{id}", Vital: true, Status: http.StatusNoContent, Summary: "Remove the file that an operation has made"},
		func(ctx context.Context, caller authz.Caller, in ByID) (none, error) {
			return none{}, t.Operations.DeleteResult(ctx, caller, in.ID)
		})

	t.addSubmissions()
	t.addConfirmations()
}

func (t *Table) addSubmissions() {
	type upload struct {
		OnChannel
		wire.Timing
		Body publish.Payload
	}
	addSubmission(t, Spec{Name: "operations.import", Route: "POST " + channelPath + "/import", Upload: true, Summary: "Publish a file that is past the limits of a request"},
		func(ctx context.Context, caller authz.Caller, in upload) (wire.Operation, error) {
			return t.Bulk.Import(ctx, caller, in.Owner, in.Name, in.Timing, in.Body)
		})

	addSubmission(t, Spec{Name: "operations.export", Route: "POST " + channelPath + "/export", Summary: "Export a channel as JSON Lines (owner)"}, onChannel(t.Bulk.Export))
	addSubmission(t, Spec{Name: "operations.purge", Route: "POST " + channelPath + "/purge", Summary: "Remove a channel's notifications for good (owner)"}, onChannel(t.Bulk.Purge))
	addSubmission(t, Spec{Name: "operations.exportAudit", Route: "POST " + operationsPath + "/export-audit", Summary: "Export your audit trail"}, withBody(t.Bulk.ExportTrail))
	addSubmission(t, Spec{Name: "operations.redrive", Route: "POST " + operationsPath + "/redrive", Summary: "Send the dead letters of your subscriptions again"}, withBody(t.Bulk.Redrive))
	addSubmission(t, Spec{Name: "operations.purgeLog", Route: "POST " + operationsPath + "/purge-log", Who: Operator, Summary: "Remove everyone's notifications from before a time (operator)"}, withBody(t.Bulk.PurgeLog))
	addSubmission(t, Spec{Name: "operations.backup", Route: "POST " + operationsPath + "/backup", Who: Operator, Summary: "Make an archive of the router (operator)"}, withBody(t.Backup.Backup))
}

// addSubmission registers a use case that answers with a new operation.
func addSubmission[In any](t *Table, spec Spec, submit func(context.Context, authz.Caller, In) (wire.Operation, error)) {
	spec.Status, spec.Vital = http.StatusAccepted, true
	add(t, spec, func(ctx context.Context, caller authz.Caller, in In) (reply[wire.Operation], error) {
		operation, err := submit(ctx, caller, in)
		return reply[wire.Operation]{header: http.Header{"Location": {operationsPath + "/" + operation.ID}}, body: operation}, err
	})
}

func (t *Table) addConfirmations() {
	add(t, Spec{Name: "subscriptions.confirm", Route: "POST " + subscriptionPath + "/confirm", Summary: "Put a grant back in force after a restore (owner)"},
		func(ctx context.Context, caller authz.Caller, in ByID) (wire.Subscription, error) {
			return t.Approval.Confirm(ctx, caller, in.ID)
		})

	add(t, Spec{Name: "operations.confirmRestore", Route: "POST /v1/restore/confirm", Summary: "Put all your grants, publishers, publish keys, policies and services back in force after a restore"},
		withBody(t.Approval.ConfirmAll))
}

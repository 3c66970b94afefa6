package natsapi

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/jns"
)

// serveJobs takes a party's job requests one at a time, so that a delete never
// overtakes the request that made the job.
func (d *Door) serveJobs(conn *nats.Conn, caller authz.Caller) error {
	return d.subscribe(conn, wire.JobSubject, func(msg *nats.Msg) {
		defer d.survive()
		ctx, kind := jns.OverNATS(context.Background()), cmp.Or(header(msg, "Label"), header(msg, "Subject"))
		if refusal := d.callJobs(ctx, caller, kind, msg); refusal != nil && msg.Reply == "" {
			d.Table.Jobs.Refused(ctx, caller.Party, kind, jobOf(msg), refusal.Detail)
		}
	})
}

func (d *Door) callJobs(ctx context.Context, caller authz.Caller, kind string, msg *nats.Msg) *problem.Problem {
	for _, r := range api.JobRequests {
		if !strings.EqualFold(kind, r.Kind) {
			continue
		}
		params := map[string]string{}
		if r.Param != "" {
			params[r.Param] = jobOf(msg)
		}
		return d.call(ctx, d.Table.Find(r.UseCase), caller, msg, params)
	}
	return d.answer(d.Table.Find(api.CreateJob), msg, api.Answer{},
		problem.In("Label", "set this header to CreateJob, DeleteScheduleJob or DeleteRecurringJob, not %.80q", kind))
}

// jobOf returns the job that a request is about: the body's Id if it has one,
// or else the body, quoted or bare.
func jobOf(msg *nats.Msg) string {
	body, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), msg.Data) // what it cannot read names no job
	var text string
	if json.Unmarshal(body, &text) == nil {
		return text
	}
	var object struct{ ID string }
	if json.Unmarshal(body, &object, json.MatchCaseInsensitiveNames(true)) == nil {
		return object.ID
	}
	return string(bytes.TrimSpace(body))
}

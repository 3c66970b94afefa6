package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestJobsAsDotNetWritesThem(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 12:00:00")
	for body, next := range map[string]string{
		`{"Id":"a","Name":"a","DueDateUTC":"2032-03-03T10:31:37","ScheduleCRONUTC":null,"Content":null,"CallbackPath":null}`: "2032-03-03T10:31:37Z",
		`{"id":"b","name":"b","dueDateUTC":"2032-03-03T10:31:37.1234567Z","scheduleCRONUTC":""}`:                             "2032-03-03T10:31:37.1234567Z",
		"\ufeff" + `{"Id":"c","Name":"c","DueDateUtc":"2032-03-03T10:31:37.1234567\u002B01:00"}`:                             "2032-03-03T09:31:37.1234567Z",
		`{"Id":"d","Name":"d","DueDateUTC":"0001-01-01T00:00:00","ScheduleCRONUTC":"0 6 * * *"}`:                             "2031-05-06T06:00:00Z",
		`{"Id":"e","Name":"e","DueDateUTC":"2022-03-03T10:31:37","ScheduleCRONUTC":"0 6 * * *"}`:                             "2031-05-06T06:00:00Z",
		`{"Id":"f","Name":"f","DueDateUTC":"9999-12-31T23:59:59.9999999","ScheduleCRONUTC":" "}`:                             "9999-12-31T23:59:59.9999999Z",
	} {
		p.Call("POST /v1/jobs", body, "Content-Type", "Application/Json").Must(http.StatusCreated, `"Next":["`+next+`"`)
	}
	own := p.create("own", cron("@daily"), `"$type":"Acme.Job"`, `"ContentType":"text/plain"`, `"Context":1`, `"Content":null`, `"Cron":null`)
	if !slices.Equal(own.Ignored, []string{"$type", "ContentType", "Context"}) {
		t.Errorf("ignored %q", own.Ignored)
	}
	p.Call("GET /openapi.json", "").Must(http.StatusOK, `"ScheduleCRONUTC"`)
}

func TestBadJobsAreRefusedByField(t *testing.T) {
	t.Parallel()
	p, daily := newPlanner(t, "2031-05-05 12:00:00"), cron("@daily")
	for field, bodies := range map[string][]string{
		"body": {`[]`, `"job"`, `{"Id":"a"`, jobJSON("a", daily, `"Other":"`+strings.Repeat("x", 1<<20)+`"`)},
		"Id": {
			``, `null`, `{"Name":"a",` + daily + `}`, `{"Id":7,"Name":"a",` + daily + `}`,
			jobJSON("..", daily), jobJSON("a\r\nb", daily), jobJSON(strings.Repeat("x", 257), daily),
		},
		"id":   {jobJSON("a", daily, `"id":"b"`)},
		"Name": {`{"Id":"a","Name":null,` + daily + `}`},
		"DueDateUTC": {
			`{"Id":"a","Name":"a"}`, jobJSON("a", `"DueDateUTC":"0001-01-01T00:00:00-05:00"`), jobJSON("a", `"DueDateUTC":"2031-02-30T00:00:00"`),
			jobJSON("a", `"DueDateUTC":"03/03/2032"`), jobJSON("a", `"DueDateUTC":1`), jobJSON("a", `"DueDateUTC":"9999-12-31T23:59:59-01:00"`),
		},
		"ScheduleCRONUTC": {jobJSON("a", cron("* * *")), jobJSON("a", cron("61 * * * *"), longAgo), jobJSON("a", cron("0 0 31 4 *"))},
		"TimeZone":        {jobJSON("a", daily, `"TimeZone":"W. Europe Standard Time"`), jobJSON("a", longAgo, `"TimeZone":"Europe/Amsterdam"`)},
		"MissedRuns":      {jobJSON("a", daily, `"MissedRuns":"twice"`)},
		"CallbackPath":    {jobJSON("a", daily, `"CallbackPath":"a\r\nLabel: b"`)},
		"SourceLink":      {jobJSON("a", daily, `"SourceLink":"stock"`)},
		"Content": {
			jobJSON("a", daily, `"Content":"`+strings.Repeat("x", 256<<10)+`"`),
			jobJSON("a", daily, `"Content":`+strings.Repeat("[", 101)+strings.Repeat("]", 101)),
		},
		"TimeZome":  {jobJSON("a", daily, `"TimeZome":"Europe/Amsterdam"`)},
		"time_zone": {jobJSON("a", daily, `"time_zone":"Europe/Amsterdam"`)},
		"Cron":      {jobJSON("a", longAgo, `"Cron":"@daily"`)},
		"Chanel":    {jobJSON("a", daily, `"Chanel":"orders"`)},
		"Contnet":   {jobJSON("a", daily, `"Contnet":"x"`)},
	} {
		for _, body := range bodies {
			got := routertest.As[problem.Problem](p.Call("POST /v1/jobs", body))
			if got.Kind != problem.Invalid && got.Kind != problem.TooLarge || !strings.HasPrefix(got.Detail, field+": ") {
				t.Errorf("%.100s gave %+v, want %s named", body, got, field)
			}
		}
	}
	p.Call("GET /v1/jobs", "").Must(http.StatusOK, `"items":[]`)
}

// service is a party's NATS client.
type service struct {
	*nats.Conn
	t testing.TB
}

func (p planner) connect() service {
	return service{connectNATS(p.T, p.r.Broker.URL(), p.Party), p.T}
}

func jobRequest(kind, body string) *nats.Msg {
	return &nats.Msg{Subject: "job-notification-topic", Data: []byte(body), Header: nats.Header{"Label": {kind}, "Content-Type": {"Application/Json"}}}
}

// ask makes a request, whose reply must have this error code and hold a text.
func (s service) ask(request *nats.Msg, code, text string) {
	s.t.Helper()
	reply, err := s.RequestMsg(request, time.Minute)
	if err != nil {
		s.t.Fatal(err)
	}
	if reply.Header.Get("Nats-Service-Error-Code") != code || !strings.Contains(string(reply.Data), text) {
		s.t.Fatalf("%s gave %v %s", request.Data, reply.Header, reply.Data)
	}
}

func (s service) send(kind, body string) {
	if err := s.PublishMsg(jobRequest(kind, body)); err != nil {
		s.t.Fatal(err)
	}
}

// listen returns what takes the next callback on a subject, and acknowledges it.
func (s service) listen(subject string) func() *nats.Msg {
	sub, err := s.SubscribeSync(subject)
	if err != nil {
		s.t.Fatal(err)
	}
	return func() *nats.Msg {
		s.t.Helper()
		msg, err := sub.NextMsg(time.Minute)
		if err == nil {
			err = msg.Respond(nil)
		}
		if err != nil {
			s.t.Fatalf("a callback on %s: %v", subject, err)
		}
		return msg
	}
}

func callbackPath(path string) string { return fmt.Sprintf(`"CallbackPath":%q`, path) }

func TestJobCallbacks(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 12:00:00")
	s := p.connect()
	next := s.listen("job-notification-topic.>")
	p.create("overHTTP", longAgo, callbackPath("orders.remind"))
	p.await("overHTTP", wire.JobDone)
	for i, c := range []struct{ path, subject, content, body string }{
		{"api/orders/remind", "api/orders/remind", `"{ \"order\": \"\u00e9\" }\n"`, "{ \"order\": \"é\" }\n"},
		{"orders.remind", "orders.remind", `{"n": 1.0}`, `{"n":1.0}`},
		{"https://a.example/x?y=é", "https://a.example/x?y=é", `null`, ""},
		{"a b", "a%20b", `""`, ""},
		{"a%20b", "a%2520b", `7`, "7"},
		{".*..>.", "%2E%2A.%2E%3E%2E", `"x"`, "x"},
		{"", "%", `"x"`, "x"},
	} {
		id := fmt.Sprint("job", i)
		s.send("CreateJob", jobJSON(id, longAgo, callbackPath(c.path), `"Content":`+c.content))
		msg := next()
		if msg.Subject != "job-notification-topic."+c.subject || string(msg.Data) != c.body || msg.Header.Get("Label") != c.path ||
			msg.Header.Get("Job-Id") != id || msg.Header.Get("Message-Id") != p.fired(id)[0].ID || p.job(id).Callback != msg.Subject {
			t.Errorf("path %q gave %s %v %q", c.path, msg.Subject, msg.Header, msg.Data)
		}
	}
	p.create("job0", dueAt("2023-01-01 00:00:00"), callbackPath("changed"))
	if msg := next(); msg.Subject != "job-notification-topic.changed" {
		t.Errorf("after a change over HTTP came %s", msg.Subject)
	}
	p.Call("GET /v1/subscriptions", "").Must(http.StatusOK, `"items":[]`)
}

func TestCallbacksWaitForTheirService(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 12:00:00", func(c *router.Config) { c.PartyCallbacks = 2 })
	s := p.connect()
	s.ask(jobRequest("CreateJob", jobJSON("away", longAgo, callbackPath("away"))), "", "")
	s.ask(jobRequest("CreateJob", jobJSON("here", dueAt("2031-05-05 13:00:00"), callbackPath("here"))), "", "")
	third := jobRequest("CreateJob", jobJSON("third", cron("@yearly"), callbackPath("third")))
	s.ask(third, "429", "CallbackPath")
	p.await("away", wire.JobDone)
	p.Call("DELETE /v1/jobs/away", "").Must(http.StatusNoContent)
	p.r.Restart()

	s = p.connect()
	p.r.Clock.Set(utc("2031-05-05 13:00:00"))
	if got := s.listen("job-notification-topic.here")().Header.Get("Job-Id"); got != "here" {
		t.Errorf("got job %s", got)
	}
	// The path that is drained makes room, and the one with a backlog stays.
	routertest.Eventually(t, "room for a third path", func() bool {
		p.r.Clock.Move(time.Second)
		reply, err := s.RequestMsg(third, time.Minute)
		return err == nil && reply.Header.Get("Nats-Service-Error-Code") == ""
	})
	s.ask(jobRequest("CreateJob", jobJSON("fourth", cron("@yearly"), callbackPath("fourth"))), "429", "CallbackPath")
	if got := s.listen("job-notification-topic.away")().Header.Get("Job-Id"); got != "away" {
		t.Errorf("got job %s", got)
	}
}

func TestJobRequestsWithoutAReply(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 12:00:00")
	s := p.connect()
	for i, body := range []string{"%s", `"%s"`, "\ufeff%s\r\n"} {
		for _, kind := range []string{"DeleteScheduleJob", "DeleteRecurringJob"} {
			id := fmt.Sprint(kind, " ", i)
			s.send("CreateJob", jobJSON(id, cron("@daily")))
			s.send(kind, fmt.Sprintf(body, id))
		}
	}
	s.send("CreateJob", jobJSON("never", cron("0 0 30 2 *")))
	s.send("MakeJob", "")
	s.ask(jobRequest("DeleteScheduleJob", "unknown"), "404", "no job")
	bySubject := jobRequest("", jobJSON("last", cron("@daily")))
	bySubject.Header = nats.Header{"Subject": {"CreateJob"}}
	s.ask(bySubject, "", `"Status":"scheduled"`)

	if jobs := routertest.As[wire.List[wire.Job]](p.Call("GET /v1/jobs", "")).Items; len(jobs) != 1 {
		t.Errorf("the jobs are %+v", jobs)
	}
	told := p.notices(2)
	if first := string(told[0].Data.Content); len(told) != 2 || told[0].Label != "job.requestRefused" || !strings.Contains(first, `"job":"never"`) ||
		!strings.Contains(first, "ScheduleCRONUTC") || !strings.Contains(string(told[1].Data.Content), "Label: ") {
		t.Errorf("the inbox has %+v", told)
	}
}

func TestAFloodOfRefusedJobRequestsIsCounted(t *testing.T) {
	t.Parallel()
	const sent = 1200
	p := newPlanner(t, "2031-05-05 12:00:00")
	s := p.connect()
	for range sent {
		s.send("CreateJob", "{}")
	}
	s.ask(jobRequest("CreateJob", "{}"), "400", "Id: ")
	oneByOne := len(p.notices(1000))
	p.r.Clock.Move(time.Minute)
	last := p.notices(oneByOne + 1)[oneByOne]
	if last.Label != "job.refusalsCounted" || !strings.Contains(string(last.Data.Content), fmt.Sprintf(`"count":%d`, sent-oneByOne)) {
		t.Errorf("after %d notices came %s %s", oneByOne, last.Label, last.Data.Content)
	}
}

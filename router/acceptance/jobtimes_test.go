package acceptance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestSchedulesThroughDaylightSaving(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		midnight, daily, plain string // in UTC
		hours, quarters        int
	}{
		{"2027-03-27 23:00:00", "2027-03-28 01:00:00", "2027-03-28 02:30:00", 23, 92},
		{"2027-10-30 22:00:00", "2027-10-31 00:30:00", "2027-10-31 02:30:00", 25, 100},
	} {
		t.Run(c.midnight, func(t *testing.T) {
			t.Parallel()
			const amsterdam = `"TimeZone":"Europe/Amsterdam"`
			midnight := utc(c.midnight)
			p := newPlanner(t, midnight.Add(-10*time.Minute).Format(time.DateTime))
			p.create("daily", cron("30 2 * * *"), amsterdam)
			p.Call("POST /v1/jobs", jobJSON("never", cron("0 0 30 2 *"), amsterdam)).Must(http.StatusBadRequest, `"field":"ScheduleCRONUTC"`)
			p.create("quarters", cron("*/15 * * * *"), amsterdam)
			p.create("plain", cron("30 2 * * *"))
			for now := midnight; now.Before(midnight.Add(time.Duration(c.hours) * time.Hour)); now = now.Add(15 * time.Minute) {
				p.r.Clock.Set(now)
				routertest.Eventually(t, "the next quarter", func() bool { return p.job("quarters").Next[0].After(now) })
			}
			p.firedAt("daily", c.daily)
			p.firedAt("plain", c.plain)
			if got := len(p.fired("quarters")); got != c.quarters {
				t.Errorf("the interval job fired %d times, want %d", got, c.quarters)
			}
		})
	}
}

func TestEditingAScheduleDoesNotFireIt(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 05:00:00")
	p.create("moved", cron("0 6 * * *"))
	p.create("missed", cron("0 6 * * *"))
	p.Call("POST /v1/jobs/missed/pause", "").Must(http.StatusOK)
	p.r.Clock.Set(utc("2031-05-05 12:00:00"))
	p.firedAt("moved", "2031-05-05 06:00:00")

	if next := p.create("moved", cron("0 9 * * *")).Next[0]; !next.Equal(utc("2031-05-06 09:00:00")) {
		t.Errorf("the moved job is next due at %s", next)
	}
	if job := p.create("missed", cron("0 6 * * *"), longAgo); !job.Next[0].Equal(utc("2031-05-05 06:00:00")) || job.LastRun != nil {
		t.Errorf("the repeat gave %+v", job)
	}
	p.Call("POST /v1/jobs/missed/resume", "").Must(http.StatusOK)
	p.firedAt("missed", "2031-05-05 06:00:00")
	p.r.Clock.Set(utc("2031-05-06 09:00:00"))
	p.firedAt("moved", "2031-05-05 06:00:00", "2031-05-06 09:00:00")
}

// stopAt stops the router, and moves the clock. It returns what puts the router's
// state back to that moment and leaves its log, as a crash does that comes
// between publishing and recording.
func (p planner) stopAt(now string) (crash func(restart string)) {
	p.r.Shutdown()
	p.r.Clock.Set(utc(now))
	state, kept := filepath.Join(p.r.Config.Data, "jetstream", "ROUTER", "streams", "KV_state"), p.T.TempDir()
	must := func(err error) {
		if err != nil {
			p.T.Fatal(err)
		}
	}
	must(os.CopyFS(kept, os.DirFS(state)))
	return func(restart string) {
		p.r.Shutdown()
		must(os.RemoveAll(state))
		must(os.Remove(filepath.Join(p.r.Config.Data, "reached", "KV_state"))) // or it would pass for damage
		must(os.CopyFS(state, os.DirFS(kept)))
		p.r.Clock.Set(utc(restart))
		p.r.Restart()
	}
}

func TestMissedRuns(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 10:01:00")
	p.create("skip", cron("*/5 * * * *"), `"MissedRuns":"skip"`)
	p.create("once", cron("*/5 * * * *"))
	p.create("all", cron("*/5 * * * *"), `"MissedRuns":"All"`)
	p.create("single", dueAt("2031-05-05 10:30:00"), `"MissedRuns":"skip"`)
	var twelve []string
	for n := 1; n <= 12; n++ {
		twelve = append(twelve, utc("2031-05-05 10:00:00").Add(time.Duration(n)*5*time.Minute).Format(time.DateTime))
	}
	check := func() []wire.JobRun {
		t.Helper()
		p.firedAt("skip")
		p.firedAt("once", "2031-05-05 11:00:00")
		p.firedAt("all", twelve...)
		p.firedAt("single", "2031-05-05 10:30:00")
		return slices.Concat(p.history("once"), p.history("skip"), p.history("single"), p.history("all"))
	}

	crash := p.stopAt("2031-05-05 11:01:00")
	p.r.Restart()
	before := check()
	if len(before) != 16 || before[1].Outcome != wire.RunMissed || before[2].Outcome != wire.RunMissed || !before[2].Due.Equal(utc(twelve[0])) {
		t.Errorf("the histories are %+v", before)
	}
	crash("2031-05-05 11:03:00")
	same := func(a, b wire.JobRun) bool { return a.Due.Equal(b.Due) && a.Notification == b.Notification }
	if after := check(); !slices.EqualFunc(before, after, same) {
		t.Errorf("the histories were %+v and are %+v", before, after)
	}
}

func TestACrashAndAnOutagePastTheDuplicateWindow(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 10:00:00")
	p.Channel("bare", `"disclosure":"link"`)
	p.create("single", dueAt("2031-05-05 10:30:00"))
	p.create("monthly", cron("0 0 1 * *"))
	p.create("bare", dueAt("2031-05-05 10:30:00"), `"Channel":"bare"`)
	p.create("later", dueAt("2031-07-03 00:00:00"), `"Channel":"bare"`)
	crash := p.stopAt("2031-07-02 00:00:00")
	p.r.Restart()
	check := func(onChannel int) {
		t.Helper()
		p.firedAt("single", "2031-05-05 10:30:00")
		p.firedAt("monthly", "2031-07-01 00:00:00")
		p.firedAt("bare")
		p.firedAt("later")
		if got := len(p.channel("bare", "")); got != onChannel {
			t.Errorf("the channel has %d notifications, want %d", got, onChannel)
		}
	}
	check(1)
	crash("2031-07-05 00:00:00")
	check(2)
}

func TestAReplacementThatWasCutShort(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, "2031-05-05 05:00:00")
	state, err := p.r.Broker.JetStream.KeyValue(t.Context(), "state")
	if err != nil {
		t.Fatal(err)
	}
	p.create("old", cron("0 6 * * *"))
	row, err := state.Get(t.Context(), "job."+base64.RawURLEncoding.EncodeToString([]byte("planner/old")))
	if err != nil {
		t.Fatal(err)
	}
	p.Call("POST /v1/jobs", `{"Id":"new","Name":"old",`+cron("0 7 * * *")+`}`).Must(http.StatusCreated)
	if _, err := state.Put(t.Context(), row.Key(), row.Value()); err != nil {
		t.Fatal(err)
	}
	p.r.Restart()
	p.job("old")

	p.r.Clock.Set(utc("2031-05-05 07:00:00"))
	routertest.Eventually(t, "the old job to go", func() bool { return p.Call("GET /v1/jobs/old", "").Status == http.StatusNotFound })
	if p.firedAt("new", "2031-05-05 07:00:00"); len(p.channel("_jobs", "")) != 1 {
		t.Error("the old job fired too")
	}
}

func TestJobsThroughAKill(t *testing.T) {
	t.Parallel()
	const jobs = 200
	process := routertest.StartProcess(t)
	p := planner{Party: process.Party("planner")}
	for n := range jobs {
		p.create(fmt.Sprint("job", n), longAgo)
	}
	process.Kill()
	process.Start()
	p.Party = process.Party(p.ID)
	fired := map[string]int{}
	for n := range jobs {
		p.await(fmt.Sprint("job", n), wire.JobDone)
	}
	all := p.channel("_jobs", "")
	for _, n := range all {
		fired[n.Subject]++
	}
	if len(fired) != jobs || len(all) != jobs {
		t.Errorf("%d jobs gave %d notifications for %d of them", jobs, len(all), len(fired))
	}
}

package console

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/bdi-router/bdi-router/api"
	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

func publishing(v *visit) (any, error) {
	v.form.suggest(url.Values{"container": {"CSQU3054383"}, "step": {"arriving"}}, "test")
	var data struct {
		onChannel
		Publishers wire.List[wire.Publisher]
	}
	var err error
	if data.Channel, err = v.channel(); err == nil {
		data.Publishers, err = call[wire.List[wire.Publisher]](v, "channels.publishers", v.paged(byName(v)), nil)
	}
	return data, err
}

func publishTest(v *visit) error {
	f := &v.form
	event := notification.Data{
		What:  notification.What{EventID: "urn:bdi:test:" + strings.ToLower(rand.Text()), EPCs: f.cargo("container")},
		Where: notification.Where{ReadPoint: placeOf(f.text("place"))}, Why: notification.Why{BizStep: stepOf(f.text("step"))}, Link: f.text("link"),
	}
	published, err := call[wire.Published](v, api.Publish, byName(v), event)
	if err != nil && strings.Contains(err.Error(), "link: ") {
		if f.blame("", "link"); event.Link == "" && strings.Contains(err.Error(), "there is none") {
			err = problem.Invalid.New("this channel makes no links to the source; give one here, or set it up in the channel’s settings")
		}
	}
	return v.published(published, err)
}

// smallestEvent is fewer bytes than a real event has.
const smallestEvent = 50

// publishFile imports a file that may be too large to be published at once, as it cannot be sent again.
func publishFile(v *visit) error {
	if v.form.blame("", "file"); v.form.file == nil {
		return problem.Invalid.New("choose a file")
	}
	if v.r.ContentLength > min(v.Table.MaxRequest, int64(v.Table.MaxEvents)*smallestEvent) {
		operation, err := call[wire.Operation](v, "operations.import", byName(v), api.Upload(v.w, v.form.file))
		return v.leave(err, "operations/"+operation.ID, flash{Text: "The file is large, so it is being imported."})
	}
	return v.published(call[wire.Published](v, api.Publish, byName(v), v.form.file))
}

func (v *visit) published(published wire.Published, err error) error {
	repeats := 0
	for _, receipt := range published.Notifications {
		if receipt.Duplicate {
			repeats++
		}
	}
	text := "Published " + english.Plural(len(published.Notifications)-repeats, "event", "") + "."
	if repeats > 0 {
		text += fmt.Sprintf(" Skipped %d that had been published before.", repeats)
	}
	return v.leave(err, "channels/"+url.PathEscape(v.r.PathValue("name")), flash{Text: text})
}

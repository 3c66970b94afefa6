package console

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/feed"
)

var channelPages = []page{
	{path: "/channels", template: "channels", section: "channels", live: true, load: tree},
	{path: "/new-channel", template: "channel-new", section: "channels", load: newChannel, actions: actions{"create": createChannel}},
	{path: "/channels/{name}", template: "channel", section: "channels", live: true, load: channelEvents},
	{path: "/channels/{name}/publish", template: "channel-publish", section: "channels", load: publishing, actions: actions{"test": publishTest, "file": publishFile}},
	{path: "/channels/{name}/invite", template: "channel-invite", section: "channels", load: ownChannel, actions: actions{"invite": invite}},
	{path: "/channels/{name}/settings", template: "channel-settings", section: "channels", load: channelSettings, actions: actions{
		"change": changeChannel, "close": closeChannel, "export": exportChannel,
	}},
}

func byName(v *visit) args { return args{"owner": v.caller.Party, "name": v.r.PathValue("name")} }

func (v *visit) channel() (wire.Channel, error) {
	return call[wire.Channel](v, "channels.get", byName(v), nil)
}

// onChannel is the data of a page about one channel.
type onChannel struct {
	Channel wire.Channel
	Events  feed.Latest
}

func ownChannel(v *visit) (any, error) {
	channel, err := v.channel()
	return onChannel{Channel: channel}, err
}

func channelEvents(v *visit) (any, error) {
	channel, err := v.channel()
	if err != nil {
		return nil, err
	}
	events, err := call[feed.Latest](v, "notifications.latestOwn", v.paged(byName(v)), nil)
	v.wakeOn("notifications.history", byName(v), events.Next)
	return onChannel{channel, events}, err
}

// twig is a row of the tree.
type twig struct {
	wire.Branch
	Below bool // it is a daughter of the row above it
	More  bool // it stands for the daughters of Name that are not shown
}

// tree shows one level, and the first daughters of each name on it.
func tree(v *visit) (any, error) {
	var data struct {
		Under, Next string
		Rows        []twig
		Busiest     int
	}
	data.Under = v.query("under")
	level, err := call[wire.List[wire.Branch]](v, "channels.tree", v.paged(args{"under": data.Under}), nil)
	for _, branch := range level.Items {
		data.Rows, data.Busiest = append(data.Rows, twig{Branch: branch}), max(data.Busiest, branch.LastMinute)
		if !branch.HasDaughters {
			continue
		}
		daughters, err := call[wire.List[wire.Branch]](v, "channels.tree", args{"under": branch.Name, "limit": "8"}, nil)
		if err != nil {
			return nil, err
		}
		for _, daughter := range daughters.Items {
			data.Rows = append(data.Rows, twig{Branch: daughter, Below: true})
		}
		if daughters.Next != "" {
			data.Rows = append(data.Rows, twig{Branch: branch, Below: true, More: true})
		}
	}
	data.Next = level.Next
	return data, err
}

func newChannel(v *visit) (any, error) {
	if under := v.query("under"); under != "" {
		v.form.suggest(url.Values{"name": {under + "."}}, "create")
	}
	return nil, nil
}

// The inputs of a channel's settings have the settings' names. An empty one is not set.
var (
	textSettings = []string{"description", "linkTemplate", "disclosure", "placeBy"}
	flagSettings = []string{"listed", "isolated", "autoCreate", "requireIdentifiers"}
)

func settingsInputs(s wire.Settings) url.Values {
	inputs := url.Values{"include": s.Include}
	for name, text := range map[string]*string{
		"description": s.Description, "linkTemplate": s.LinkTemplate, "disclosure": (*string)(s.Disclosure), "placeBy": (*string)(s.PlaceBy),
	} {
		if text != nil {
			inputs.Set(name, *text)
		}
	}
	for name, flag := range map[string]*bool{"listed": s.Listed, "isolated": s.Isolated, "autoCreate": s.AutoCreate, "requireIdentifiers": s.RequireIdentifiers} {
		if flag != nil {
			inputs.Set(name, strconv.FormatBool(*flag))
		}
	}
	return inputs
}

// settingsPatch has only what the user has changed, so that what the form
// cannot show, such as an empty template that turns an inherited one off, stays.
func (f *form) settingsPatch(old wire.Settings) wire.Patch[wire.Settings] {
	before, patch := form{values: settingsInputs(old)}, map[string]any{}
	for _, name := range slices.Concat(textSettings, flagSettings) {
		switch text := f.text(name); {
		case text == before.text(name):
		case text == "":
			patch[name] = nil
		case slices.Contains(flagSettings, name):
			patch[name] = text == "true"
		default:
			patch[name] = text
		}
	}
	if include := f.values["include"]; !slices.Equal(slices.Sorted(slices.Values(include)), slices.Sorted(slices.Values(old.Include))) {
		if patch["include"] = nil; len(include) > 0 {
			patch["include"] = include
		}
	}
	f.blame("include", "include")
	encoded, _ := json.Marshal(patch, jsontext.AllowInvalidUTF8(true)) // strings then always encode
	return encoded
}

func createChannel(v *visit) error {
	settings, err := v.form.settingsPatch(wire.Settings{}).Apply(wire.Settings{})
	if err != nil {
		return err
	}
	channel, err := call[wire.Channel](v, "channels.create", nil, wire.NewChannel{Name: v.form.text("name"), Settings: settings})
	if problem.KindOf(err) == problem.Conflict {
		v.form.blame("", "name")
	}
	return v.leave(err, "channels/"+channel.Name, flash{Text: "The channel is created."})
}

func channelSettings(v *visit) (any, error) {
	channel, err := v.channel()
	if err == nil {
		v.form.suggest(settingsInputs(*channel.Own), "change")
	}
	return onChannel{Channel: channel}, err
}

func changeChannel(v *visit) error {
	channel, err := v.channel()
	if err == nil {
		_, err = call[any](v, "channels.change", byName(v), v.form.settingsPatch(*channel.Own))
	}
	return v.leave(err, v.self(), flash{Text: "The settings are saved."})
}

func closeChannel(v *visit) error {
	grace, err := v.form.duration("grace")
	if err == nil {
		_, err = call[any](v, "channels.close", byName(v), wire.Closing{Grace: &grace})
	}
	return v.leave(err, v.self(), flash{Text: "The channel is closed."})
}

func exportChannel(v *visit) error {
	operation, err := call[wire.Operation](v, "operations.export", byName(v), nil)
	return v.leave(err, "operations/"+operation.ID, flash{})
}

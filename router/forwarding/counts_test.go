package forwarding_test

import (
	"fmt"
	"testing"
)

func TestSourcesAndRoutesHaveCounts(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "in", "also", "ships", "rest")
	routes := `{"label":"^ship","destinations":[{"channel":"ships"},{"channel":"rest"}]},{"label":"ping$","destinations":[{"channel":"ships"}]},{"default":true,"destinations":[{"channel":"rest"}]}`
	o.create("sort", `"in","also"`, routes)
	o.send("in", "shipping", "loading")
	o.send("also", "dropping")
	counts := func() string {
		rule := o.settled("sort")
		return fmt.Sprint(rule.SourceStates[0].Forwarded, rule.SourceStates[1].Forwarded, rule.RouteStates)
	}
	if got := counts(); got != "3 1 [{2} {2} {1}]" {
		t.Errorf("the sources and routes count %s", got)
	}
	if changed := o.replace("sort", to(channel("rest"))); fmt.Sprint(changed.SourceStates[0].Forwarded, changed.RouteStates) != "3 [{0}]" {
		t.Errorf("after a change: %+v", changed)
	}
}

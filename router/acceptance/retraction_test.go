package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestARetractionByIDReachesThoseWhoGotTheEvent(t *testing.T) {
	t.Parallel()
	r := routertest.Start(t)
	carrier, forwarder := r.Party("carrier"), r.Party("forwarder")
	carrier.Channel("moves", `"placeBy":"bizStep"`)
	id := forwarder.Granted(carrier, "moves", routertest.Pull, `"identifiers":[{"id":"CSQU3054383","until":"2026-06-01T00:00:00Z"}]`).ID
	gateIn := func(eventID, container string) string {
		return fmt.Sprintf(`{"metadata":{"eventID":%q,"eventCreatedDateTime":"2026-05-01T09:00:00Z","eventType":"EQUIPMENT"},"payload":{`+
			`"eventClassifierCode":"EST","eventDateTime":"2026-05-02T08:00:00Z","equipmentEventTypeCode":"GTIN","equipmentReference":%q}}`, eventID, container)
	}
	retraction := func(eventID string) string {
		return fmt.Sprintf(`{"metadata":{"eventID":"not-%s","eventCreatedDateTime":"2026-07-01T09:00:00Z","eventType":"EQUIPMENT","retractedEventID":%[1]q}}`, eventID)
	}
	carrier.Publish("moves", "["+gateIn("a", "CSQU3054383")+","+gateIn("b", "MSKU9070323")+","+gateIn("c", "CSQU3054383")+","+retraction("c")+"]")
	r.Restart()
	carrier.Publish("moves", "["+retraction("b")+","+retraction("a")+","+retraction("unknown")+"]")

	var got strings.Builder
	for _, n := range forwarder.Read(id, "").Items {
		fmt.Fprintf(&got, "%s %s %s %v; ", n.Data.What.EventID, n.Type, n.Data.When.Classifier, n.Data.ErrorDeclaration != nil)
	}
	if want := "a moves.GTIN estimated false; c moves.GTIN estimated false; c moves.GTIN estimated true; a moves.GTIN estimated true; "; got.String() != want {
		t.Errorf("the forwarder reads %s", &got)
	}
}

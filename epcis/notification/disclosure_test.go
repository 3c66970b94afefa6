package notification_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/bdi-router/bdi-router/epcis/notification"
)

func TestMetadataShowsOnlyTheFieldThatIsIncluded(t *testing.T) {
	const all = `{"what":{"quantityList":[{}],"childQuantityList":[{}],"inputQuantityList":[{}],"outputQuantityList":[{}]},` +
		`"when":{"recordTime":"x"},"why":{"bizTransactionList":[{}],"sourceList":[{}],"destinationList":[{}]}}`
	var data notification.Data
	if err := json.Unmarshal([]byte(all), &data); err != nil {
		t.Fatal(err)
	}
	for _, included := range notification.Includable() {
		shown, err := json.Marshal(notification.NewShape(notification.Metadata, included).Apply(data))
		if err != nil {
			t.Fatal(err)
		}
		for _, field := range notification.Includable() {
			if strings.Contains(string(shown), `"`+field+`"`) != (field == included) {
				t.Errorf("including %s is wrong about %s: %s", included, field, shown)
			}
		}
	}
}

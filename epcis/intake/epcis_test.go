package intake_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
)

// richJSON and richXML are one event with every field, and a secret wherever
// a notification must not look.
const (
	richJSON = `{"@context":["https://secret.example/context"],"type":"TransactionEvent","eventID":"urn:uuid:2",
	"eventTime":"2027-03-02T00:30:00.500+09:00","eventTimeZoneOffset":"+01:00","recordTime":"2027-03-03T00:00:00Z",
	"action":"ADD","parentID":"urn:x:pallet","epcList":["urn:x:a&b","urn:x:é"],
	"quantityList":[{"epcClass":"urn:x:lot","quantity":200.5,"uom":"KGM"},{"epcClass":"urn:x:any"}],
	"bizStep":"cbv:BizStep-shipping","disposition":"in_transit",
	"persistentDisposition":{"set":["cbv:Disp-damaged","recalled"],"unset":["active"]},
	"readPoint":{"id":"urn:x:gate","x:id":"secret"},"bizLocation":{"id":"urn:x:yard"},
	"bizTransactionList":[{"type":"po","bizTransaction":"urn:x:A"},{"bizTransaction":"urn:x:B"}],
	"sourceList":[{"type":"cbv:SDT-owning_party","source":"urn:x:seller"}],
	"destinationList":[{"type":"location","destination":"urn:x:shop"}],
	"sensorElementList":[{"sensorMetadata":{"deviceID":"secret"},"sensorReport":[{"type":"gs1:Temperature","stringValue":"secret"},
		{"type":"Temperature","exception":"ALARM_CONDITION"}]}],
	"errorDeclaration":{"declarationTime":"2027-03-04T00:00:00Z","reason":"cbv:ER-incorrect_data","correctiveEventIDs":["urn:uuid:3"],"x:by":"secret"},
	"ilmd":{"x:lot":"secret"},"x:more":{"epcList":["secret"]},"link":"https://source.example/2"}`

	richXML = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE document>
<e:EPCISDocument xmlns:e="urn:epcglobal:epcis:xsd:2" xmlns:x="urn:x">
 <EPCISHeader><x:StandardBusinessDocumentHeader><EventList><ObjectEvent>secret</ObjectEvent></EventList></x:StandardBusinessDocumentHeader></EPCISHeader>
 <EPCISBody><EventList>
  <x:VendorEvent>secret</x:VendorEvent>
  <TransactionEvent>
   <eventTime>
     2027-03-02T00:30:00.500+09:00
   </eventTime><recordTime>2027-03-03T00:00:00Z</recordTime><eventTimeZoneOffset>+01:00</eventTimeZoneOffset>
   <baseExtension><eventID>urn:uuid:2</eventID>
    <errorDeclaration><declarationTime>2027-03-04T00:00:00Z</declarationTime><reason>urn:epcglobal:cbv:er:incorrect_data</reason>
     <correctiveEventIDs><correctiveEventID>urn:uuid:3</correctiveEventID></correctiveEventIDs></errorDeclaration>
   </baseExtension>
   <bizTransactionList><bizTransaction type="urn:epcglobal:cbv:btt:po">urn:x:A</bizTransaction>
    <bizTransaction><![CDATA[urn:x:B]]></bizTransaction><bizTransaction type="inv"/></bizTransactionList>
   <parentID>urn:x:<!-- secret -->pallet</parentID>
   <epcList><epc>urn:x:a&amp;b</epc><x:epc>secret</x:epc><epc>urn:x:é</epc></epcList><action>ADD</action>
   <bizStep>urn:epcglobal:cbv:bizstep:shipping</bizStep><x:bizStep>secret</x:bizStep>
   <disposition xmlns="urn:x">secret</disposition><disposition>urn:epcglobal:cbv:disp:in_transit</disposition>
   <readPoint><id>urn:x:gate</id><x:id>secret</x:id></readPoint><bizLocation><id>urn:x:yard</id></bizLocation>
   <extension>
    <quantityList><quantityElement><epcClass>urn:x:lot</epcClass><quantity> 200.5 </quantity><uom>KGM</uom></quantityElement>
     <quantityElement><epcClass>urn:x:any</epcClass><quantity/></quantityElement></quantityList>
    <sourceList><source type="urn:epcglobal:cbv:sdt:owning_party">urn:x:seller</source></sourceList>
    <destinationList><destination x:type="secret" type="urn:epcglobal:cbv:sdt:location">urn:x:shop</destination></destinationList>
    <ilmd><x:lot>secret</x:lot></ilmd>
    <extension>
     <sensorElementList><sensorElement><sensorMetadata deviceID="secret"/><sensorReport type="gs1:Temperature" stringValue="secret"/>
      <sensorReport type="gs1:Temperature" exception="gs1:ALARM_CONDITION"/></sensorElement></sensorElementList>
     <persistentDisposition><set>urn:epcglobal:cbv:disp:damaged</set><unset>active</unset><set>recalled</set></persistentDisposition>
    </extension>
   </extension>
   <x:more><epcList><epc>secret</epc></epcList></x:more><link>https://source.example/2</link>
  </TransactionEvent>
 </EventList></EPCISBody>
</e:EPCISDocument>`

	richData = `{"what":{"type":"TransactionEvent","action":"ADD","eventID":"urn:uuid:2","parentID":"urn:x:pallet",
		"epcs":["urn:x:a&b","urn:x:é"],"classes":["urn:x:lot","urn:x:any"],
		"quantityList":[{"epcClass":"urn:x:lot","quantity":200.5,"uom":"KGM"},{"epcClass":"urn:x:any"}]},
	"where":{"readPoint":"urn:x:gate","bizLocation":"urn:x:yard"},
	"when":{"eventTime":"2027-03-02T00:30:00.500+09:00","eventTimeZoneOffset":"+01:00","classifier":"actual","recordTime":"2027-03-03T00:00:00Z"},
	"why":{"bizStep":"shipping","disposition":"in_transit","persistentDisposition":{"set":["damaged","recalled"],"unset":["active"]},
		"bizTransactionList":[{"type":"po","bizTransaction":"urn:x:A"},{"bizTransaction":"urn:x:B"}],
		"sourceList":[{"type":"owning_party","source":"urn:x:seller"}],"destinationList":[{"type":"location","destination":"urn:x:shop"}]},
	"how":{"sensorTypes":["Temperature"],"exceptions":["ALARM_CONDITION"]},
	"errorDeclaration":{"declarationTime":"2027-03-04T00:00:00Z","reason":"incorrect_data","correctiveEventIDs":["urn:uuid:3"]},
	"link":"https://source.example/2"}`
)

func TestEveryFieldInJSONAndXML(t *testing.T) {
	for _, body := range []string{richJSON, richXML} {
		e := one(t, body)
		wantData(t, e, richData)
		if want := time.Date(2027, 3, 1, 15, 30, 0, 5e8, time.UTC); !e.Time.Equal(want) || e.Opaque || e.Label != "" {
			t.Errorf("got %v, opaque %v, label %q", e.Time, e.Opaque, e.Label)
		}
		checkContentStandsAlone(t, one(t, body, full))
		checkReadsBack(t, one(t, body, full))
	}
}

func TestWaysToWrapJSONEvents(t *testing.T) {
	two := shipped + "," + shipped
	for name, body := range map[string]string{
		"document":       jsonDocument(shipped, shipped),
		"type last":      `{"epcisBody":{"x":[1],"eventList":[` + two + `]},"epcisHeader":{"eventList":[1]},"type":"EPCISDocument"}`,
		"query document": `{"type":"EPCISQueryDocument","epcisBody":{"queryResults":{"queryName":"q","resultsBody":{"eventList":[` + two + `]}}}}`,
		"bare list":      `{"eventList":[` + two + `]}`,
		"array":          "[" + two + "]",
		"lines":          shipped + "\r\n\r\n" + shipped + "\n",
		"documents":      "[" + jsonDocument(shipped) + "," + jsonDocument() + "," + jsonDocument(shipped) + "]",
		"escaped name":   `{"epcis\u0042ody":{"eventList":[` + two + `]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			for _, e := range all(t, 2, body) {
				wantData(t, e, shippedData)
			}
		})
	}
	for _, empty := range []string{jsonDocument(), "[ ]", `{"events": [ ], "feedbackElements": []}`, "<EPCISBody><EventList/></EPCISBody>"} {
		all(t, 0, empty, full)
	}
}

func TestEventTypes(t *testing.T) {
	const when = `"eventTime":"2027-03-02T08:00:00Z","eventTimeZoneOffset":"-06:00"`
	for event, what := range map[string]string{
		`"type":"AggregationEvent","action":"DELETE","parentID":"p","childEPCs":[],"readPoint":{}`: `"type":"AggregationEvent","action":"DELETE","parentID":"p"`,

		`"type":"epcis:AssociationEvent","action":"ADD","parentID":"p","childEPCs":["a"],"childQuantityList":[{"epcClass":"c"}],"bizStep":null`: `
		"type":"AssociationEvent","action":"ADD","parentID":"p","epcs":["a"],"classes":["c"],"childQuantityList":[{"epcClass":"c"}]`,

		`"type":"TransformationEvent","transformationID":"t","inputEPCList":["a"],"outputEPCList":["b"],
		"inputQuantityList":[{"epcClass":"c","quantity":0}],"outputQuantityList":[{"epcClass":"d","quantity":"2"}]`: `
		"type":"TransformationEvent","transformationID":"t","inputEPCs":["a"],"outputEPCs":["b"],"inputClasses":["c"],"outputClasses":["d"],
		"inputQuantityList":[{"epcClass":"c","quantity":0}],"outputQuantityList":[{"epcClass":"d","quantity":2}]`,
	} {
		wantData(t, one(t, "{"+event+","+when+"}"), `{"what":{`+what+`},"when":{`+when+`,"classifier":"actual"}}`)
	}
}

func TestBrokenEPCISIsNeverOpaque(t *testing.T) {
	for _, c := range [][2]string{
		{edit(shipped, `"eventTime":"2027-03-02T08:00:00Z",`, ""), "eventTime: is required"},
		{edit(shipped, "08:00:00Z", "08:00:00.5"), "eventTime: has no time zone"},
		{edit(shipped, "2027-03-02T08:00:00Z", "secret"), "eventTime: must be a date and time"},
		{edit(shipped, "2027-03-02", "0001-01-01"), "eventTime: is out of range"},
		{edit(shipped, `"eventTimeZoneOffset":"+01:00",`, ""), "eventTimeZoneOffset: is required"},
		{edit(shipped, "+01:00", "secret"), "eventTimeZoneOffset: must be an offset"},
		{edit(shipped, `"type":"ObjectEvent",`, ""), "type: is required"},
		{edit(shipped, "ObjectEvent", "secret"), "type: must be ObjectEvent"},
		{edit(shipped, "ObjectEvent", "AssociationEvent"), "parentID: is required"},
		{edit(shipped, "OBSERVE", "secret"), "action: must be ADD"},
		{edit(shipped, `["CSQU3054383"]`, `"secret"`), "epcList: must be an array"},
		{edit(shipped, `["CSQU3054383"]`, `["a",{"secret":1}]`), "epcList[1]: must be a string"},
		{edit(shipped, "CSQU3054383", ""), "epcList[0]: is empty"},
		{edit(shipped, "shipping", `secret\u0000`), "bizStep: holds a control character"},
		{shippedWith(`"epcList":["secret"]`), "epcList: appears twice"},
		{shippedWith(`"readPoint":{"ID":"secret"}`), "readPoint.id: is required"},
		{shippedWith(`"quantityList":[{"epcClass":"c","quantity":"secret"}]`), "quantityList[0].quantity: must be a number"},
		{shippedWith(`"quantityList":[{"epcClass":"c","quantity":1e999}]`), "quantityList[0].quantity: must be a number"},
		{shippedWith(`"sourceList":[{"type":"secret"}]`), "sourceList[0].source: is required"},
		{shippedWith(`"errorDeclaration":{}`), "errorDeclaration.declarationTime: is required"},
		{edit(shipped, `"shipping"`, "secret"), "bizStep: the JSON is broken at byte"},
		{edit(shipped, "shipping", "secret\xe9"), "bizStep: the JSON is broken at byte"},
		{`"secret"`, "must be an object"},
	} {
		refused(t, problem.Invalid, "event 2: "+c[1], jsonDocument(shipped, c[0]), full)
		if strings.HasPrefix(c[0], "{") {
			refused(t, problem.Invalid, "event 1: "+c[1], c[0], full)
		}
	}
	for body, want := range map[string]string{
		"":                                        "the body is empty",
		shipped[:60]:                              "ends early",
		"[" + shipped:                             "ends early",
		shipped + " secret":                       "event 2: the JSON is broken",
		"[" + shipped + ",]":                      "a comma is out of place",
		shippedWith(`"x":1,`):                     "a comma is out of place",
		`{“what”:{}}`:                             "a quotation mark is out of place",
		`{'what':{}}`:                             "a quotation mark is out of place",
		shipped + "\n\ufeff" + shipped:            "a byte-order mark is out of place",
		"[" + shipped + ",7]":                     "event 2: must be an object",
		`{"type":"EPCISDocument"}`:                "epcisBody.eventList: is required",
		`{"epcisBody":{"eventlist":[]}}`:          "epcisBody.eventList: is required",
		`{"epcisBody":{"eventList":{}}}`:          "eventList: must be an array",
		shippedWith(`"events":[` + shipped + `]`): "both an event and a list",
	} {
		refused(t, problem.Invalid, want, body, full)
	}
	refused(t, problem.Invalid, "the body is empty", "\ufeff \r\n", full)
	refused(t, problem.Unsupported, "the body is compressed", "\x1f\x8b\x08\x00")
}

func TestContentIsAsWritten(t *testing.T) {
	written := shippedWith(`"z":"\u00e9\/<","\u0061":[1.50,12345678901234567890123,1E2]`)
	spaced := strings.ReplaceAll(written, ",", " ,\n")
	for _, body := range []string{spaced, jsonDocument(spaced), cloudEvent(`"data":` + spaced)} {
		if got := string(one(t, body, full).Data.Content); got != written {
			t.Errorf("got  %s\nwant %s", got, written)
		}
	}
}

func TestLastOfARepeatedNameWins(t *testing.T) {
	e := one(t, shippedWith(`"eventID":"urn:uuid:9","x":[{"a":1,"a":2.0}]`), full)
	want := edit(shippedWith(`"eventID":"urn:uuid:9","x":[{"a":2.0}]`), `"eventID":"urn:uuid:1",`, "")
	if e.Data.What.EventID != "urn:uuid:9" || string(e.Data.Content) != want {
		t.Errorf("got %s", encode(t, e.Data))
	}
}

func TestTimesAreMendedWhereTheyAreUnambiguous(t *testing.T) {
	for written, want := range map[string]string{
		"2027-03-02T09:00:00.000+01:00": "2027-03-02T09:00:00.000+01:00",
		"2027-03-02 09:00:00+01:00":     "2027-03-02T09:00:00+01:00",
		"2027-03-02T13:30:00.0+0530":    "2027-03-02T13:30:00.0+05:30",
		"2027-03-02 02:00:00-06":        "2027-03-02T02:00:00-06:00",
		"2027-03-02T09:00:00,000+01:00": "2027-03-02T09:00:00+01:00",
		"2027-03-02T9:00:00+01:00":      "2027-03-02T09:00:00+01:00",
		"2027-03-02T8:00:00Z":           "2027-03-02T08:00:00Z",
		"2027-03-02t08:00z":             "2027-03-02T08:00:00Z",
	} {
		e := one(t, edit(shipped, "2027-03-02T08:00:00Z", written))
		if e.Data.When.EventTime != want || !e.Time.Equal(time.Date(2027, 3, 2, 8, 0, 0, 0, time.UTC)) {
			t.Errorf("%s became %s, at %v", written, e.Data.When.EventTime, e.Time)
		}
	}
	refused(t, problem.Invalid, "must be a date and time", edit(shipped, "03-02", "02-30"))
}

func TestAFaultAfterTheEventsIsNoEvents(t *testing.T) {
	_, errs := read(strings.TrimSuffix(jsonDocument(shipped), "}") + ",}")
	if len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), "the JSON is broken at byte") {
		t.Errorf("got %v", errs)
	}
}

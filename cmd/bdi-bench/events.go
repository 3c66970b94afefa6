package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/bdi-router/bdi-router/epcis"
)

// events makes EPCIS events. Each has a serial number, from which, with the
// seed, all else follows but its date.
type events struct {
	seed  uint64
	epoch time.Time // no event is earlier
	taken atomic.Int64
}

func newEvents(seed uint64) *events {
	return &events{seed: seed, epoch: time.Now().UTC().Truncate(time.Hour)}
}

// take reserves serial numbers, and returns the first.
func (e *events) take(count int) int { return int(e.taken.Add(int64(count))) - count }

func (e *events) id(serial int) string {
	var id uuid.UUID
	random := rand.NewPCG(e.seed, uint64(serial))
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // the marks of a random UUID
	return id.URN()
}

const containerURN = "urn:epc:id:bic:"

// container returns the nth container's ISO 6346 number, which no other n has.
func (e *events) container(n int) string {
	// A step that shares no factor with the count visits every number once.
	const serials, count, step = 1_000_000, 26 * 26 * 26 * 1_000_000, 1_000_000_007
	k := (uint64(n)*step + e.seed%count) % count
	code := k / serials
	number := strconv.AppendUint(make([]byte, 3, 11), serials+k%serials, 10)
	copy(number, []byte{byte('A' + code/26/26), byte('A' + code/26%26), byte('A' + code%26), 'U'})
	return string(append(number, epcis.ContainerCheckDigit(number)))
}

// form is a way to write events in a request.
type form struct {
	name, contentType   string
	head, between, tail string // head takes the date
	event               string // takes id, time, container, business step and berth
}

const (
	jsonContext = `"@context":["https://ref.gs1.org/standards/epcis/2.0.0/epcis-context.jsonld"]`
	jsonEvent   = `{"type":"ObjectEvent","eventID":"%s","eventTime":"%s","eventTimeZoneOffset":"+01:00",` +
		`"epcList":["` + containerURN + `%s"],"action":"OBSERVE","bizStep":"%s","disposition":"in_progress",` +
		`"readPoint":{"id":"urn:epc:id:sgln:8712345.00001.%d"},"bizLocation":{"id":"urn:epc:id:sgln:8712345.00001.0"},` +
		`"bizTransactionList":[{"type":"bol","bizTransaction":"urn:epcglobal:cbv:bt:8712345000011:RTM4471902"}]}`
	xmlEvent = `<ObjectEvent><eventTime>%[2]s</eventTime><eventTimeZoneOffset>+01:00</eventTimeZoneOffset><eventID>%[1]s</eventID>` +
		`<epcList><epc>` + containerURN + `%[3]s</epc></epcList><action>OBSERVE</action>` +
		`<bizStep>urn:epcglobal:cbv:bizstep:%[4]s</bizStep><disposition>urn:epcglobal:cbv:disp:in_progress</disposition>` +
		`<readPoint><id>urn:epc:id:sgln:8712345.00001.%[5]d</id></readPoint><bizLocation><id>urn:epc:id:sgln:8712345.00001.0</id></bizLocation>` +
		`<bizTransactionList><bizTransaction type="urn:epcglobal:cbv:btt:bol">urn:epcglobal:cbv:bt:8712345000011:RTM4471902</bizTransaction></bizTransactionList>` +
		`</ObjectEvent>`
)

var (
	singleEvent = form{contentType: jsonType, event: jsonEvent}

	jsonDocument = form{
		name: "JSON", contentType: jsonType, event: jsonEvent, between: ",\n", tail: `]}}`,
		head: `{` + jsonContext + `,"type":"EPCISDocument","schemaVersion":"2.0","creationDate":"%s","epcisBody":{"eventList":[`,
	}
	xmlDocument = form{
		name: "XML", contentType: "application/xml", event: xmlEvent, between: "\n", tail: `</EventList></EPCISBody></epcis:EPCISDocument>`,
		head: `<?xml version="1.0" encoding="UTF-8"?>` +
			`<epcis:EPCISDocument xmlns:epcis="urn:epcglobal:epcis:xsd:2" schemaVersion="2.0" creationDate="%s"><EPCISBody><EventList>`,
	}

	bizSteps = [...]string{"arriving", "unloading", "storing", "inspecting", "loading", "departing"}
)

// write returns the body of count events from a serial number on.
func (e *events) write(f form, first, count int, containerOf func(serial int) int) []byte {
	const berths, filledIn = 40, 100
	body := make([]byte, 0, len(f.head)+count*(len(f.event)+filledIn))
	if f.head != "" {
		body = fmt.Appendf(body, f.head, e.epoch.Format(time.RFC3339))
	}
	for serial := first; serial < first+count; serial++ {
		if serial > first {
			body = append(body, f.between...)
		}
		at := e.epoch.Add(time.Duration(serial) * time.Millisecond).Format(time.RFC3339Nano)
		body = fmt.Appendf(body, f.event, e.id(serial), at, e.container(containerOf(serial)), bizSteps[serial%len(bizSteps)], 1+serial%berths)
	}
	return append(body, f.tail...)
}

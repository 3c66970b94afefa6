package epcis_test

import (
	"testing"

	"github.com/bdi-router/bdi-router/epcis"
)

const gs1 = "https://id.gs1.org"

// spellings lists different objects: each one's key, then its other spellings.
var spellings = [][]string{
	{
		gs1 + "/01/89521141123450/21/7", "urn:epc:id:sgtin:9521141.812345.7", "urn:epc:id:sgtin:9521141.812345.%37",
		"http://shop.example/a/01/b/01/89521141123450/21/7?17=270101", gs1 + "/01/89521141123450/21/7/",
		gs1 + "/01/89521141123450/10/L1/21/7", gs1 + "/01/89521141123450/22/V/10/21/21/7",
	},
	{gs1 + "/01/89521141123450/21/07", "urn:epc:id:sgtin:9521141.812345.07"},
	{gs1 + "/01/89521141123450/21/a.b", "urn:epc:id:sgtin:9521141.812345.a.b"},
	{gs1 + "/01/89521141123450/21/A.B", "urn:epc:id:sgtin:9521141.812345.A.B"},
	{gs1 + "/01/89521141123450/21/A%2F7", "urn:epc:id:sgtin:9521141.812345.A%2f7", "urn:epc:id:sgtin:9521141.812345.A/7"},
	{gs1 + "/01/89521141123450/21/A%252F7", "urn:epc:id:sgtin:9521141.812345.A%252F7"},
	{gs1 + "/01/89521141123450/21/%2A", "urn:epc:id:sgtin:9521141.812345.*"},
	{gs1 + "/01/89521141123450/10/7", "urn:epc:class:lgtin:9521141.812345.7"},
	{gs1 + "/01/89521141123450/10/L1%2F21%2F7", "urn:epc:class:lgtin:9521141.812345.L1/21/7"},
	{gs1 + "/01/89521141123450", "urn:epc:idpat:sgtin:9521141.812345.*", gs1 + "/01/89521141123450?17=270101"},
	{gs1 + "/01/09521141123454", "urn:epc:idpat:sgtin:9521141.012345.*", "https://shop.example/01/9521141123454"},
	{gs1 + "/01/00000095200002", gs1 + "/01/95200002"},
	{gs1 + "/00/395211410000000428", "urn:epc:id:sscc:9521141.3000000042"},
	{gs1 + "/00/395211410000000435", "urn:epc:id:sscc:9521141.3000000043"},
	{gs1 + "/414/9521141000779", "urn:epc:id:sgln:9521141.00077.0", gs1 + "/414/9521141000779/254/0"},
	{gs1 + "/414/9521141000779/254/00", "urn:epc:id:sgln:9521141.00077.00"},
	{gs1 + "/417/9521141000779", "urn:epc:id:pgln:9521141.00077"},
	{gs1 + "/417/9521141000007", "urn:epc:id:pgln:952114100000."},
	{gs1 + "/8003/095211410005579", "urn:epc:id:grai:9521141.00055.9"},
	{gs1 + "/8003/09521141000557", "urn:epc:idpat:grai:9521141.00055.*"},
	{gs1 + "/8004/9521141CR7", "urn:epc:id:giai:9521141.CR7"},
	{gs1 + "/402/95211410000001233", "urn:epc:id:gsin:9521141.000000123"},
	{gs1 + "/401/9521141K88", "urn:epc:id:ginc:9521141.K88"},
	{gs1 + "/253/95211410001205", "urn:epc:id:gdti:9521141.00012.5"},
	{"CSQU3054383", "urn:epc:id:bic:CSQU3054383", "csqu3054383", "CSQU 305438 3", "CSQU-305438-3", "CSQ U 305438-3"},
	{"MSKU0000001", "urn:epc:id:bic:MSKU0000001", "urn:epc:id:bic:msku0000001"},
	{"9321483", "urn:epc:id:imovn:9321483", "IMO 9321483", "IMO9321483"},

	// What is malformed or foreign equals only itself.
	{""},
	{"msku0000001"},
	{"MSKU-0000001"},
	{"urn:epc:id:bic:9321483"},
	{"urn:epc:id:imovn:CSQU3054383"},
	{"urn:epc:id:bic:urn:epc:id:sscc:9521141.3000000042"},
	{"urn:epc:id:sgtin:9521141.812345"},
	{"urn:epc:id:sgtin:9521141.812345."},
	{"urn:epc:id:sgtin:9521141.12345.7"},
	{"urn:epc:id:sgtin:9521141.812345.%zz"},
	{"urn:epc:id:lgtin:9521141.812345.7"},
	{"urn:epc:idpat:sgtin:9521141.*.*"},
	{"urn:epc:idpat:sgln:9521141.00077.*"},
	{"urn:epc:idpat:giai:9521141.*"},
	{"https://a.example/01/89521141123451/21/7"},
	{"https://a.example/01/89521141123450/21/7/part/2"},
	{"https://a.example/01/89521141123450?21=8"},
	{"https://a.example/414/9521141000779#dock3"},
	{"https://a.example/errors/401/denied"},
	{"https://a.example/?next=/00/395211410000000428"},
}

func TestKeyJoinsSpellingsAndKeepsObjectsApart(t *testing.T) {
	for _, object := range spellings {
		for _, spelling := range object {
			if got := epcis.Key(spelling); got != object[0] {
				t.Errorf("Key(%q) = %q, want %q", spelling, got, object[0])
			}
		}
	}
}

func FuzzKey(f *testing.F) {
	for _, object := range spellings {
		for _, spelling := range object {
			f.Add(spelling, "urn:epc:idpat:sgtin:9521141.*.*")
			f.Add(object[0], spelling)
		}
	}
	f.Fuzz(func(t *testing.T, id, value string) {
		key := epcis.Key(id)
		if again := epcis.Key(key); again != key {
			t.Fatalf("Key(%q) = %q, whose key is %q", id, key, again)
		}
		matches, err := epcis.Matcher(value)
		if err != nil {
			return
		}
		if got := matches(id); !epcis.IsPattern(value) && got != (key == epcis.Key(value)) {
			t.Fatalf("Matcher(%q)(%q) = %v, against their keys", value, id, got)
		}
	})
}

func BenchmarkKey(b *testing.B) {
	for name, id := range map[string]string{
		"urn": spellings[0][1], "link": spellings[0][0], "container": "urn:epc:id:bic:CSQU3054383",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				epcis.Key(id)
			}
		})
	}
}

func TestContainerCheckDigit(t *testing.T) {
	// In the last the remainder is ten, which is written as 0.
	for _, number := range []string{"CSQU3054383", "MSKU9070323", "CSQU0000070"} {
		if digit := epcis.ContainerCheckDigit([]byte(number[:10])); digit != number[10] {
			t.Errorf("%s gets the digit %c", number, digit)
		}
	}
}

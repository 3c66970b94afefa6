package seal_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/seal"
	"github.com/bdi-router/bdi-router/authz"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sealed returns the events as a new router seals them, and a checker with its keys.
func sealed(events ...string) ([]jsontext.Value, *seal.Checker) {
	keys := must(authz.NewKeys(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	var texts [][]byte
	for _, event := range events {
		texts = append(texts, []byte(event))
	}
	var batch []jsontext.Value
	text := must(seal.Batch(texts, bytes.Clone, seal.Claims{Subscription: "sub_1"}, authz.NewIssuer("a", keys, time.Now).Sign))
	return must(batch, json.Unmarshal(text, &batch)), must(seal.NewChecker(keys.JWKS()))
}

// check takes an event apart as a router does, and returns what that would keep.
func check(checker *seal.Checker, event string) (*seal.Claims, string, error) {
	parts, err := new(seal.Splitter).Next(jsontext.NewDecoder(strings.NewReader(event)))
	if err != nil {
		return nil, "", err
	}
	claims, err := checker.CheckParts(&parts)
	return claims, string(parts.JSON()), err
}

func TestEachOfABatchHoldsAlone(t *testing.T) {
	for _, size := range []int{0, 1, 2, 3, 127, 128, 129, 1000} {
		var events []string
		for n := range size {
			events = append(events, fmt.Sprintf(`{"id":"%d","cursor":"c","data":{"big":1e999,"exact":1.50}}`, n))
		}
		batch, checker := sealed(events...)
		if len(batch) != size {
			t.Fatalf("%d of %d events are in the batch", len(batch), size)
		}
		for n, event := range batch {
			claims, kept, err := check(checker, string(event))
			if want := strings.Replace(string(event), `"cursor":"c",`, "", 1); err != nil || claims.Subscription != "sub_1" || kept != want ||
				!strings.HasPrefix(kept, fmt.Sprintf(`{"id":"%d",`, n)) {
				t.Fatalf("event %d of %d gave %s, %v", n, size, kept, err)
			}
		}
	}
}

// This follows the steps in docs/federation.md, apart from the package.
func TestTheRootIsAsDocumented(t *testing.T) {
	batch, checker := sealed(`{"type":"b","id":"1","cursor":"x"}`, `{"id":"2","cursor":"y"}`)
	low, high := sha256.Sum256([]byte("\x00"+`{"id":"1","type":"b"}`)), sha256.Sum256([]byte("\x00"+`{"id":"2"}`))
	if bytes.Compare(low[:], high[:]) > 0 {
		low, high = high, low
	}
	root := sha256.Sum256([]byte("\x01" + string(low[:]) + string(high[:])))
	if claims, err := checker.Check(batch[0]); err != nil || claims.Root != base64.RawURLEncoding.EncodeToString(root[:]) {
		t.Errorf("got %+v, %v", claims, err)
	}
}

func TestOnlyLayoutAndCursorMayChange(t *testing.T) {
	batch, checker := sealed(`{"id":"1","cursor":"x","data":{"a":"é","b":[1]}}`, `{"id":"2"}`)
	for _, c := range []struct{ from, to, want string }{
		{`"cursor":"x"`, `"cursor":"y"`, ""},
		{`{"a":"é","b":[1]}`, "{\"b\": [1.0],\n\"a\":\"\\u00e9\"}", ""},
		{`"id":"1"`, `"id":"3"`, "changed"},
		{`[1]`, `[2]`, "changed"},
		{`"id":"1"`, `"id":"1","label":"more"`, "changed"},
		{`"id":"1"`, `"id":"1","id":"1"`, "duplicate"},
		{`"seal":`, `"seal":"","s\u0065al":`, "duplicate"},
		{`"cursor":"x"`, `"\u0063ursor":"y"`, ""},
		{`"cursor":"x"`, `"cursor":7`, "strings"},
		{`"sealpath":"`, `"sealpath":"\n`, "sealpath"},
		{`","sealpath":`, `\n","sealpath":`, "line break"},
		{`"sealpath":"`, `"sealpath":"AAAA`, "sealpath"},
		{`"sealpath":`, `"other":`, "changed"},
		{`"seal":`, `"other":`, "no seal"},
		{`"seal":"`, `"seal":"x`, "signature"},
		{`"seal":`, `"seal":[],"other":`, "strings"},
		{`{"id"`, `[{"id"`, "not an object"},
	} {
		event := strings.Replace(string(batch[0]), c.from, c.to, 1)
		if _, err := checker.Check([]byte(event)); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s for %s gave %v", c.to, c.from, err)
		}
		if _, kept, err := check(checker, event); (err == nil) != (c.want == "") || err == nil && strings.ContainsAny(kept, " \n") {
			t.Errorf("%s for %s, taken apart, gave %q, %v", c.to, c.from, kept, err)
		}
	}
	_, strangers := sealed(`{"id":"1"}`)
	if _, err := strangers.Check(batch[0]); err == nil {
		t.Error("a seal holds under another router's keys")
	}
}

// Command webhook receives a subscription's pushes, and prints each notification once.
//
//	WEBHOOK_SECRET=whsec_… PORT=9000 go run .
package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	maxBody  = 64 << 20
	remember = 100_000 // notifications
)

type notification struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Subject string `json:"subject"`
	Data    struct {
		What json.RawMessage `json:"what"`
		Link string          `json:"link"`
	} `json:"data"`
}

// handle is your own work. After an error, the router sends the notification again.
func handle(n notification) error {
	return json.NewEncoder(os.Stdout).Encode(n)
}

type receiver struct {
	verifier *standardwebhooks.Webhook

	mu           sync.Mutex
	seen, before map[[32]byte]bool
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, "the body is too large, or broke off", http.StatusRequestEntityTooLarge)
		return
	}
	// This also refuses a request that is more than five minutes old.
	if rc.verifier.Verify(body, r.Header) != nil {
		http.Error(w, "the signature does not hold", http.StatusUnauthorized)
		return
	}
	if err := rc.take(body); err != nil {
		log.Print(err)
		http.Error(w, "try again", http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// take handles what is new in one notification, or in a batch.
func (rc *receiver) take(body []byte) error {
	if !bytes.HasPrefix(body, []byte("[")) {
		body = fmt.Appendf(nil, "[%s]", body)
	}
	var batch []notification
	if err := json.Unmarshal(body, &batch); err != nil {
		return err
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, n := range batch {
		// The same id with other identifiers is news: the grant has grown.
		key := sha256.Sum256(append([]byte(n.ID), n.Data.What...))
		if rc.seen[key] || rc.before[key] {
			continue
		}
		if err := handle(n); err != nil {
			return err
		}
		if rc.seen[key] = true; len(rc.seen) == remember {
			rc.seen, rc.before = map[[32]byte]bool{}, rc.seen
		}
	}
	return nil
}

func main() {
	secret := os.Getenv("WEBHOOK_SECRET")
	verifier, err := standardwebhooks.NewWebhook(secret)
	if secret == "" || err != nil {
		log.Fatal("set WEBHOOK_SECRET to the subscription's secret")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "9000"))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())
	server := &http.Server{Handler: &receiver{verifier: verifier, seen: map[[32]byte]bool{}}, ReadTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}

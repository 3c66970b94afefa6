package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAnUploadOutlastsTheReadTimeout(t *testing.T) {
	const timeout = 300 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(Upload(w, r.Body))
			_, _ = w.Write(body)
		}))
		server.Config.ReadTimeout, server.EnableHTTP2 = timeout, http2
		server.StartTLS()
		defer server.Close()
		body, sender := io.Pipe()
		go func() {
			_, _ = io.WriteString(sender, "early, ")
			time.Sleep(2 * timeout)
			_, _ = io.WriteString(sender, "late")
			sender.Close()
		}()
		answer, err := server.Client().Post(server.URL, "", body)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		if got, _ := io.ReadAll(answer.Body); string(got) != "early, late" {
			t.Errorf("over %s the server read %q", answer.Proto, got)
		}
	}
}

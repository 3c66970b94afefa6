package webhook_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz/egress"
	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
)

func TestSinksAtOneHostShareAConnection(t *testing.T) {
	r := receive(t, nil)
	var sinks []sink.Sink
	for i := range 50 {
		sinks = append(sinks, open(t, config, wire.Sink{URL: fmt.Sprint(r.URL, "/", i), Headers: map[string]string{"X-Tenant": fmt.Sprint(i)}}))
		if deliver(t, sinks[i], one); r.last().URL.Path != fmt.Sprint("/", i) || r.last().Header.Get("X-Tenant") != fmt.Sprint(i) {
			t.Fatalf("sink %d sent %+v", i, r.last().Request)
		}
	}
	sinks[0].Close()
	if deliver(t, sinks[1], one); r.opened.Load() != 1 {
		t.Errorf("%d connections", r.opened.Load())
	}
	sinks[1].Close()
	eventually(t, "the connection closes with its last user", func() bool { return r.closed.Load() == 1 })
}

func TestAConnectionIsNotSharedAcrossTrustOrGuards(t *testing.T) {
	r := newReceiver(t, nil)
	r.StartTLS()
	trusting := wire.Sink{URL: r.URL, TLS: &wire.SinkTLS{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}))}}
	deliver(t, open(t, config, trusting), one)
	deliver(t, open(t, config, trusting), one)
	want(t, open(t, config, wire.Sink{URL: r.URL}).Send(one), sink.Unreachable, "unknown authority")
	other := config
	other.Guard = egress.New(egress.Config{Allow: loopback})
	if deliver(t, open(t, other, trusting), one); r.opened.Load() != 3 {
		t.Errorf("%d connections, want 3", r.opened.Load())
	}
}

func TestTheLongestIdleConnectionMakesRoom(t *testing.T) {
	webhook.LimitConnections(t, 3)
	var receivers []*receiver
	for range 4 {
		receivers = append(receivers, receive(t, nil))
		deliver(t, open(t, config, wire.Sink{URL: receivers[len(receivers)-1].URL}), one)
	}
	eventually(t, "the first connection closes", func() bool { return receivers[0].closed.Load() == 1 })
	if deliver(t, open(t, config, wire.Sink{URL: receivers[3].URL}), one); receivers[3].opened.Load() != 1 {
		t.Error("the newest connection was closed too")
	}
}

func TestSinksThatHangLeaveRoomForOthersUpToTheLimit(t *testing.T) {
	webhook.LimitConnections(t, 4)
	arrived, release := make(chan bool), make(chan bool)
	hanging := receive(t, func(http.ResponseWriter, *http.Request) {
		arrived <- true
		<-release
	})
	var attempts sync.WaitGroup
	hang := func(s sink.Sink) {
		attempts.Go(func() { deliver(t, s, one) })
		<-arrived
	}
	greedy, healthy := open(t, patient(), wire.Sink{URL: hanging.URL}), open(t, config.For("healthy"), wire.Sink{URL: receive(t, nil).URL})
	hang(greedy)
	hang(greedy)
	want(t, greedy.Send(one), sink.Crowded, "")
	deliver(t, healthy, one)
	want(t, open(t, patient(), wire.Sink{URL: hanging.URL}).Send(one), sink.Absent, "your party's")
	for _, party := range []string{"second", "third"} {
		hang(open(t, patient().For(party), wire.Sink{URL: hanging.URL}))
	}
	want(t, healthy.Send(one), sink.Absent, "connections")
	close(release)
	attempts.Wait()
	deliver(t, healthy, one)
}

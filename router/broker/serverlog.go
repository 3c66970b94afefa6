package broker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
)

// serverLog passes the NATS server's messages to the router's log.
type serverLog struct {
	log   *slog.Logger
	fatal atomic.Pointer[string] // how a failure to listen or recover is reported
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

// routine begins the warnings and errors that are none. The payload limit is the
// request limit, the WebSocket listener is reached through the HTTP listener's
// TLS, and the router itself says when a node is away.
var routine = []string{
	"Maximum payloads over", "Websocket not configured with TLS", "Metalayer blocking snapshot",
	"Waiting for routing", "JetStream has not established contact", "Error trying to connect to route",
}

func (l *serverLog) say(level slog.Level, message string) {
	hungUp := strings.Contains(message, "TLS route handshake error") && (strings.HasSuffix(message, "EOF") || strings.HasSuffix(message, "reset by peer"))
	if hungUp || slices.ContainsFunc(routine, func(start string) bool { return strings.HasPrefix(message, start) }) {
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, message)
}

func (l *serverLog) Warnf(format string, v ...any) { l.say(slog.LevelWarn, fmt.Sprintf(format, v...)) }

func (l *serverLog) Errorf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	// An error about one client is that client's, and may quote what it sent.
	if client, _, found := strings.Cut(message, "id:"); found && (strings.HasSuffix(client, " - c") || strings.HasSuffix(client, " - w")) {
		l.log.Debug("a NATS client was refused or broke the protocol", "client", client[:len(client)-len(" - c")])
		return
	}
	l.say(slog.LevelError, message)
}

func (l *serverLog) Fatalf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	l.fatal.CompareAndSwap(nil, &message)
	l.log.Error(message)
}

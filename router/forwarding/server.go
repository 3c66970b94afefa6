package forwarding

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/nats-io/nkeys"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/delivery/webhook"
)

const (
	maxServers    = 8
	maxSubject    = 255
	maxCredential = 3000 // a server takes 4 KiB in the line that holds them
)

// inNATSWords rewords what the guard says of web addresses.
var inNATSWords = strings.NewReplacer("plain http", "plain nats://", "use https", "use tls://")

func (s *Service) checkServer(server wire.NATSServer) error {
	urls := strings.Split(server.URL, ",")
	if len(urls) > maxServers {
		return problem.In("url", "give at most %d servers", maxServers)
	}
	for _, raw := range urls {
		u, err := url.Parse(raw)
		switch {
		case err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || secure(raw) != secure(server.URL):
			return problem.In("url", "give tls://host:port or nats://host:port; a cluster's servers with one scheme, and only commas between them")
		case u.User != nil:
			return problem.In("url", "holds a user name or password; give those as user and password, so that they stay hidden")
		case raw != u.Scheme+"://"+u.Host:
			return problem.In("url", "give the scheme in lower case, the host and the port, and nothing else")
		}
		web := url.URL{Scheme: "http", Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "4222"))}
		if secure(raw) {
			web.Scheme = "https"
		}
		if err := s.config.Webhooks.Guard.CheckURL("url", web.String()); err != nil {
			return &problem.Problem{Kind: problem.Invalid, Field: "url", Detail: inNATSWords.Replace(err.Error())}
		}
	}
	return checkLogin(server)
}

func secure(serverURL string) bool { return strings.HasPrefix(serverURL, "tls:") }

func checkLogin(server wire.NATSServer) error {
	switch {
	case (server.User == "") != (server.Password == ""):
		return problem.In("user", "give user and password together")
	case server.Token != "" && (server.User != "" || server.Creds != ""), server.User != "" && server.Creds != "":
		return problem.Invalid.New("give one of user and password, token, and creds")
	case len(server.User)+len(server.Password)+len(server.Token) > maxCredential:
		return problem.Invalid.New("user, password and token may have %d bytes", maxCredential)
	case server.TLS != nil && !secure(server.URL):
		return problem.In("tls", "has no effect on a nats:// URL; use tls://")
	}
	if server.Creds != "" {
		if _, err := nkeys.ParseDecoratedUserNKey([]byte(server.Creds)); err != nil {
			return problem.In("creds", "give the text of a .creds file, with its JWT and its user seed")
		}
	}
	if _, err := webhook.TLS(server.TLS); err != nil {
		return problem.Invalid.New("%s", strings.TrimPrefix(err.Error(), "sink."))
	}
	return nil
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) || strings.ContainsRune(".*>", r) })
}

// checkToken refuses what cannot name a stream or a consumer.
func checkToken(field, name string) error {
	if !isToken(name) || len(name) > maxSubject || strings.ContainsAny(name, `/\`) {
		return problem.In(field, `give a name of at most %d bytes, with no space and none of . * > / \`, maxSubject)
	}
	return nil
}

func checkSubject(subject string, wildcards bool) error {
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		if wild := token == "*" || token == ">" && i == len(tokens)-1; wild && !wildcards {
			return problem.In("subject", "a message cannot be sent to a wildcard; give one subject")
		} else if !wild && !isToken(token) || len(subject) > maxSubject {
			return problem.In("subject", "give words with one dot between them, such as cargo.events, with no space and at most %d bytes", maxSubject)
		}
	}
	if !wildcards && (subject[0] == '$' || tokens[0] == "_INBOX") {
		return problem.In("subject", "subjects that begin with $ or _INBOX are the server's own; use another")
	}
	return nil
}

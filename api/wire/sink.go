package wire

import "strings"

// SinkType says how notifications reach a consumer.
type SinkType string

// The types of sink.
const (
	Webhook SinkType = "webhook"
	NATS    SinkType = "nats"
	Pull    SinkType = "pull"
)

// Sink is where a subscription's notifications go. Answers show "(hidden)" in
// place of header values, the client secret and the private key.
type Sink struct {
	Type SinkType `json:"type" enum:"webhook,nats,pull"`

	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero" doc:"Sent with every request."`
	OAuth2  *SinkOAuth2       `json:"oauth2,omitzero"`
	TLS     *SinkTLS          `json:"tls,omitzero"`
	Batch   int               `json:"batch,omitzero" doc:"Send CloudEvents batches of up to this many, at most 1000."`

	Subject string `json:"subject,omitzero" readOnly:"true" doc:"The NATS subject of the pushes."`
	Ack     *bool  `json:"ack,omitzero" doc:"False makes NATS pushes at most once."`

	RateLimit   float64 `json:"rateLimit,omitzero" doc:"Requests a second; unlimited unless given."`
	Concurrency int     `json:"concurrency,omitzero" doc:"Requests under way at once: up to 64 unless given, at most 256."`
}

// Hidden stands in for a secret in an answer. Sent back in a change to the
// same sink, it keeps that secret.
const Hidden = "(hidden)"

// OwnersURL is the sink's URL as anyone but its consumer may see it. A query often holds a key.
func (s Sink) OwnersURL() string {
	if address, _, hasQuery := strings.Cut(s.URL, "?"); hasQuery {
		return address + "?" + Hidden
	}
	return s.URL
}

// SinkOAuth2 has the router fetch a bearer token for the sink by client credentials.
type SinkOAuth2 struct {
	TokenURL     string   `json:"tokenUrl"`
	ClientID     string   `json:"clientId"`
	ClientSecret string   `json:"clientSecret"`
	Scopes       []string `json:"scopes,omitzero"`
	Audience     string   `json:"audience,omitzero"`
}

// SinkTLS holds PEM text for mutual TLS, and for a sink with a private authority.
type SinkTLS struct {
	Certificate string `json:"certificate,omitzero"`
	Key         string `json:"key,omitzero"`
	CA          string `json:"ca,omitzero" doc:"Trusted in place of the system's roots."`
}

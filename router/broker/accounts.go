package broker

import (
	"crypto/subtle"
	"encoding/base64"
	"math"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/authz"
)

// Gate says whose token this is. It runs while the client waits, and the
// client's first message is read only after it returns. It is asked twice for
// each connection.
type Gate func(token string) (authz.Caller, error)

// Admit lets parties connect, from now on, if gate accepts their token.
func (b *Broker) Admit(gate Gate) { b.gate.Store(&gate) }

// Link opens the router's own connection in a party's account. Whatever
// arrives on it was sent by that party, and only that party sees what is sent.
func (b *Broker) Link(party string) (*nats.Conn, error) { return b.connect(partyAccount(party)) }

// Clients counts a party's connections to this node, its link included.
func (b *Broker) Clients(party string) int {
	return b.account(partyAccount(party)).NumLocalConnections()
}

// Disconnect ends a party's connections whose token has an id that match accepts.
func (b *Broker) Disconnect(party string, match func(tokenID string) bool) error {
	return b.disconnect(partyAccount(party), match)
}

// DisconnectAll ends the connections of every party.
func (b *Broker) DisconnectAll() error { return b.disconnect("", func(string) bool { return true }) }

func (b *Broker) disconnect(account string, match func(tokenID string) bool) error {
	open, err := b.server.Connz(&server.ConnzOptions{Account: account, Username: true, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	for _, client := range open.Conns {
		if id, ok := strings.CutPrefix(client.AuthorizedUser, tokenUser); ok && match(id) {
			_ = b.server.DisconnectClientByID(client.Cid) // fails only if it has left already
		}
	}
	return nil
}

// tokenUser begins the user name of a party's connection, so that no token's id
// can pass for the name of a link.
const tokenUser = "token:"

func partyAccount(party string) string { return "P_" + token(party) }

// token writes any text as one token of a subject or key.
func token(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func (b *Broker) account(name string) *server.Account {
	known, ok := b.accounts.Load(name)
	if !ok {
		known, _ = b.server.LookupOrRegisterAccount(name)
		b.accounts.Store(name, known)
	}
	account := known.(*server.Account)
	if account.IsExpired() {
		b.revive(account)
	}
	return account
}

// partyPermissions keep parties from the server's own services, which every
// account imports.
var partyPermissions = &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$SYS.>", "$JS.>"}}}

// doorkeeper puts each connection in its account.
type doorkeeper struct{ *Broker }

// Check implements server.Authentication.
func (d doorkeeper) Check(client server.ClientAuthentication) bool {
	options := client.GetOpts()
	if subtle.ConstantTimeCompare([]byte(options.Password), []byte(d.password)) == 1 {
		client.RegisterUser(&server.User{Username: options.Username, Account: d.account(options.Username)})
		return true
	}
	// An nkey would replace the name by which Disconnect finds the connection.
	if client.Kind() != server.CLIENT || options.Nkey != "" {
		return false
	}
	caller, ok := d.ask(client)
	if !ok || !d.register(client, caller) {
		return false
	}
	// A revocation since the gate answered could not find this connection yet.
	again, ok := d.ask(client)
	return ok && again.Party == caller.Party
}

// ask hangs up while the router cannot tell. A client that is refused gives up
// after a second try, and one that is cut off keeps coming back.
func (d doorkeeper) ask(client server.ClientAuthentication) (caller authz.Caller, ok bool) {
	err := error(problem.Unavailable.New("the router is starting"))
	if gate := d.gate.Load(); gate != nil {
		caller, err = (*gate)(client.GetOpts().Token)
	}
	if err != nil {
		d.config.Log.Debug("refused a NATS connection", "cause", err)
	}
	if problem.KindOf(err) == problem.Unavailable {
		_ = d.server.DisconnectClientByID(client.GetID()) // fails only if it has left already
	}
	return caller, err == nil
}

// register puts a client in its party's account, if that has room.
func (d doorkeeper) register(client server.ClientAuthentication, caller authz.Caller) bool {
	defer d.entering.Take(caller.Party)()
	if d.Clients(caller.Party) > d.config.MaxConnections {
		d.config.Log.Debug("refused a NATS connection: the party has too many", "party", caller.Party)
		return false
	}
	client.RegisterUser(&server.User{
		Username:           tokenUser + caller.TokenID,
		Account:            d.account(partyAccount(caller.Party)),
		Permissions:        partyPermissions,
		ConnectionDeadline: caller.Expires,
	})
	return true
}

// Listening reports whether a party has a subscriber on a subject, on any node.
func (b *Broker) Listening(party, subject string) bool {
	return b.account(partyAccount(party)).SubscriptionInterest(subject)
}

package federation_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/federation"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func TestEveryNodeKnowsAPeersKeysAndOneReportsOnIt(t *testing.T) {
	t.Parallel()
	nodes, port := routertest.Nodes(t, 3), routertest.Start(t)
	for _, node := range nodes {
		trusting("port", port.URL, "port.*")(&node.Config)
	}
	routertest.StartAll(nodes...)
	issuer := port.Issuer
	token, err := issuer.Sign("bdi-peer+jwt", jwt.RegisteredClaims{
		Issuer: issuer.ID(), Subject: issuer.ID(), Audience: jwt.ClaimStrings{nodes[0].Issuer.ID()},
		ExpiresAt: jwt.NewNumericDate(nodes[0].Clock.Now().Add(4 * time.Minute)),
	})
	if err != nil {
		t.Fatal(err)
	}
	awaitEverywhere := func(status int) {
		t.Helper()
		for _, node := range nodes {
			caller := node.Party("anyone")
			caller.Token = token
			routertest.Eventually(t, http.StatusText(status)+" from "+node.Config.Node, func() bool {
				return caller.Call("GET "+federation.StandingsPath, "").Status == status
			})
		}
	}
	awaitEverywhere(http.StatusOK)

	old := routertest.As[wire.List[wire.SigningKey]](port.Operator("operator").Call("GET /v1/keys", "").Must(http.StatusOK)).Items[0]
	keyring, operator := port.API.Login.Keyring, authz.Caller{Party: "operator"}
	if _, err := keyring.Rotate(t.Context(), operator); err != nil {
		t.Fatal(err)
	}
	if err := keyring.Retire(t.Context(), operator, old.ID); err != nil {
		t.Fatal(err)
	}
	nodes[0].Clock.Move(time.Minute)
	awaitEverywhere(http.StatusUnauthorized)

	routertest.Eventually(t, "one node alone to report on the peer", func() bool {
		contacts := 0
		for _, node := range nodes {
			contacts += len(node.API.Federation.Contacts())
		}
		return contacts == 1
	})
}

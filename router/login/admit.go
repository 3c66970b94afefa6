package login

import (
	"context"

	"github.com/bdi-router/bdi-router/authz"
)

// Admit is Authenticate for a proof that is no access token. It counts a
// refusal under the name of the call.
func (d *Desk) Admit(ctx context.Context, call string, proof *authz.Proof) (caller authz.Caller, err error) {
	if err = d.admit(ctx, proof, &caller); err == nil {
		err = d.stands(&caller)
	}
	if err != nil {
		d.count(call, err)
		return authz.Caller{}, err
	}
	return caller, nil
}

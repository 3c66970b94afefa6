package login

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bdi-router/bdi-router/api/problem"
	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/authz"
	"github.com/bdi-router/bdi-router/router/audit"
	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/datadir"
)

const keysRow = "signing"

// Keyring rotates the router's keys. Until the first rotation, or until a cluster
// forms, the data folder has the only key. From then on a table has them, so that
// every node follows, and the folder gets a copy of the one that signs, for
// `bdi-router token`.
type Keyring struct {
	dir   *datadir.Dir
	keys  *authz.Keys
	rows  *broker.Table[storedKeys]
	trail *audit.Trail

	failure atomic.Pointer[error] // of installing the current row
}

type storedKeys struct {
	Signer  []byte       `json:"signer"`  // the private scalar
	Earlier []earlierKey `json:"earlier"` // newest first

	// First says that there has been no rotation, so that a folder with another key is not just behind.
	First bool `json:"first,omitzero"`
}

type earlierKey struct {
	Point      []byte    `json:"point"`
	ReplacedAt time.Time `json:"replacedAt"`
}

// NewKeyring declares the table.
func NewKeyring(state *broker.State, dir *datadir.Dir, trail *audit.Trail) *Keyring {
	k := &Keyring{dir: dir, keys: dir.Keys, rows: broker.NewTable[storedKeys](state, "keys"), trail: trail}
	k.rows.Observe(func(_ string, _, stored *storedKeys) {
		err := k.install(stored)
		if k.failure.Store(&err); err != nil {
			trail.Log.Error("cannot install the signing keys", "error", err)
		}
	})
	return k
}

func (k *Keyring) install(stored *storedKeys) error {
	signer, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), stored.Signer)
	if err != nil {
		return err
	}
	if stored.First && !k.keys.Signer().Equal(&signer.PublicKey) {
		return fmt.Errorf("the signing key in the data folder %s is not the router's; copy signing-key from another node, or start on an empty folder", k.dir.Path())
	}
	earlier := make([]*ecdsa.PublicKey, len(stored.Earlier))
	for n, key := range stored.Earlier {
		if earlier[n], err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), key.Point); err != nil {
			return err
		}
	}
	if err := k.keys.Replace(signer, earlier...); err != nil {
		return err
	}
	return k.dir.SaveKey(signer)
}

// Share makes sure that this node signs with the key that the others do. The
// first node of a cluster to call it stores its own.
func (k *Keyring) Share(ctx context.Context) error {
	_, err := k.rows.Update(ctx, keysRow, func(stored *storedKeys) (*storedKeys, error) {
		if stored != nil {
			return stored, nil
		}
		scalar, err := k.keys.Secret()
		return &storedKeys{Signer: scalar, First: true}, err
	})
	if err != nil {
		return err
	}
	return *k.failure.Load()
}

// signerOf returns the point of the key that signs under a row, or with none.
func (k *Keyring) signerOf(stored storedKeys) ([]byte, error) {
	if stored.Signer == nil {
		return k.keys.Signer().Bytes()
	}
	signer, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), stored.Signer)
	if err != nil {
		return nil, err
	}
	return signer.PublicKey.Bytes()
}

// List returns the keys that verify, newest first.
func (k *Keyring) List() (wire.List[wire.SigningKey], error) {
	stored := cmp.Or(k.rows.Get(keysRow), &storedKeys{})
	point, err := k.signerOf(*stored)
	list := wire.List[wire.SigningKey]{Items: []wire.SigningKey{{ID: authz.KeyID(point), Signing: true}}}
	for _, key := range stored.Earlier {
		list.Items = append(list.Items, wire.SigningKey{ID: authz.KeyID(key.Point), ReplacedAt: key.ReplacedAt})
	}
	return list, err
}

// Rotate has a new key sign. The earlier ones go on verifying.
func (k *Keyring) Rotate(ctx context.Context, caller authz.Caller) (wire.SigningKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return wire.SigningKey{}, err
	}
	scalar, _ := key.Bytes()          // fails only for a key that is not valid
	point, _ := key.PublicKey.Bytes() // likewise
	id := authz.KeyID(point)
	err = k.change(ctx, "key.rotated", wire.Notice{By: caller.Party, Reason: "the new key is " + id}, func(old storedKeys) (*storedKeys, error) {
		replaced, err := k.signerOf(old)
		return &storedKeys{Signer: scalar, Earlier: slices.Concat([]earlierKey{{replaced, k.trail.Now().UTC()}}, old.Earlier)}, err
	})
	return wire.SigningKey{ID: id, Signing: true}, err
}

// Retire stops an earlier key from verifying anything.
func (k *Keyring) Retire(ctx context.Context, caller authz.Caller, id string) error {
	return k.change(ctx, "key.retired", wire.Notice{By: caller.Party, Reason: "the key was " + id}, func(old storedKeys) (*storedKeys, error) {
		kept := slices.DeleteFunc(slices.Clone(old.Earlier), func(key earlierKey) bool { return authz.KeyID(key.Point) == id })
		switch {
		case len(kept) < len(old.Earlier):
			return &storedKeys{Signer: old.Signer, Earlier: kept}, nil
		case k.keys.Has(id):
			return nil, problem.Conflict.New("key %s is the one that signs; rotate first", id)
		}
		return nil, problem.NotFound.New("no key %.60q; list them with GET /v1/keys or `bdi-router key list`", id)
	})
}

func (k *Keyring) change(ctx context.Context, label string, notice wire.Notice, change func(storedKeys) (*storedKeys, error)) error {
	_, err := k.rows.Update(ctx, keysRow, func(old *storedKeys) (*storedKeys, error) {
		return change(*cmp.Or(old, &storedKeys{}))
	})
	if err != nil {
		return err
	}
	k.trail.Record(context.WithoutCancel(ctx), label, notice, k.trail.Router)
	if err := *k.failure.Load(); err != nil {
		return fmt.Errorf("the keys have changed, but not in the data folder: %w", err)
	}
	return nil
}

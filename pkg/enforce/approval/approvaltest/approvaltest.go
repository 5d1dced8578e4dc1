// Package approvaltest plays the approver in tests. Its keys live in memory
// only, so they need no passphrase.
package approvaltest

import (
	"testing"

	"ccp/pkg/base/host"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/policy/approverkey"
)

// An Approver grants requests.
type Approver struct {
	PublicKey string // for a policy's [approvers]
	Key       *approverkey.Private
}

// New returns an approver with a new key.
func New(t testing.TB) *Approver {
	t.Helper()
	k, err := approverkey.New()
	if err != nil {
		t.Fatal(err)
	}
	return &Approver{k.Public().String(), k}
}

// Requests returns the open requests of env's CCP_HOME, oldest first.
func Requests(t testing.TB, env host.Env) []*approval.Request {
	t.Helper()
	requests, err := open(t, env).List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return requests
}

// Grant grants the request id in env's CCP_HOME, as `ccp approval grant` does.
func (a *Approver) Grant(t testing.TB, env host.Env, id string) {
	t.Helper()
	r := approval.Find(Requests(t, env), id)
	if r == nil {
		t.Fatal(approval.NotOpen(id))
	}
	if _, err := open(t, env).Grant(t.Context(), r, a.Key); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, env host.Env) *approval.Store {
	t.Helper()
	store, err := approval.Open(env, nil)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/home/installs"
	"ccp/pkg/publisher/contract"
)

const defaultClaimTimeout = 20 * time.Second

func (in *Installer) fetchManifest(ctx context.Context, guide contract.Guide) (*contract.Manifest, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, guide.ManifestURL(), nil)
	if err != nil {
		return nil, err
	}
	reply, err := httpx.Fetch(httpx.New(httpx.Options{Transport: in.Transport, SameOriginRedirects: true}), req, contract.MaxManifest)
	switch {
	case errors.Is(err, httpx.ErrTooLarge):
		return nil, fault.Refused.Errorf("the manifest is refused: %w", err)
	case err != nil:
		return nil, err
	case reply.Status == http.StatusOK:
		return contract.ParseManifest(guide, reply.Body)
	case reply.Status >= 500 || reply.Status == http.StatusTooManyRequests || reply.Status == http.StatusForbidden:
		return nil, fault.Unreachable.Errorf("%s answers HTTP %d", guide.ManifestURL(), reply.Status).
			Hint("the guide needs no sign-in, so it is down or a filter blocks it; try again, then ask its operator")
	}
	return nil, fault.Refused.Errorf("%s has no manifest (HTTP %d)", guide.ManifestURL(), reply.Status).Hint("check the guide's URL")
}

// spentPath is the empty file whose existence says that a code has been sent.
// Being only a name, it cannot be damaged.
func (in *Installer) spentPath(code secret.Value) string {
	return home.SpentCodes.In(in.Home, installs.Fingerprint(code))
}

func (in *Installer) refuseSpent(code secret.Value) error {
	if clients.Exists(in.spentPath(code)) {
		return fault.Spent.Errorf("this code was already sent from this machine, and a code works once").
			Hint("'ccp status' shows whether that install worked; if not, get a new code from the operator")
	}
	return nil
}

// claim sends the code, once. The caller holds the ledger, so no other ccp can.
func (in *Installer) claim(ctx context.Context, m *contract.Manifest, code secret.Value, clientID string) (contract.Claim, error) {
	var opened atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { opened.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.ClaimURL(), bytes.NewReader(m.ClaimBody(code, clientID)))
	if err != nil {
		return contract.Claim{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.GetBody = nil // net/http replays a request only if it can get the body again

	if err := in.refuseSpent(code); err != nil {
		return contract.Claim{}, err
	}
	// An empty file is whole as soon as it has its name.
	mark := in.spentPath(code)
	if err := cmp.Or(safefile.Stage(mark, mark, nil, safefile.Private), safefile.SyncDir(filepath.Dir(mark))); err != nil {
		_ = os.Remove(mark) // it is there if only its sync failed
		return contract.Claim{}, fmt.Errorf("note the code as sent: %w", err)
	}
	// A new client has no idle connection that could turn out to be dead.
	client := httpx.New(httpx.Options{Transport: in.Transport, Timeout: cmp.Or(in.claimTimeout, defaultClaimTimeout)})
	reply, err := httpx.Fetch(client, req, contract.MaxClaimReply)
	if err == nil {
		return contract.ParseClaim(reply.Status, reply.Header, reply.Body)
	}
	if !opened.Load() && os.Remove(mark) == nil {
		return contract.Claim{}, err
	}
	// The cause stays out of the chain: its advice is to try again.
	return contract.Claim{}, fault.Spent.Errorf("the code was sent, and no usable reply came: %s", secret.Redact(err.Error(), code)).
		Hint("the code counts as spent: get a new one, and tell the operator that an install may need revoking")
}

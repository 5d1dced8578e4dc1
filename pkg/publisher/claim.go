package publisher

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/home/installs"
	"ccp/pkg/publisher/contract"
)

const defaultClaimTimeout = 20 * time.Second

// spentPath is the empty file whose existence says that a code has been sent.
// It has no content that could be damaged.
func (in *Installer) spentPath(code secret.Value) string {
	return home.SpentCodes.In(in.Home, installs.Fingerprint(code))
}

func (in *Installer) refuseSpent(code secret.Value) error {
	if safefile.Exists(in.spentPath(code)) {
		return fault.Spent.Errorf("this code was already sent from this machine, and a code works once").
			Hint("'ccp status' shows whether that install worked; if not, get a new code from the operator")
	}
	return nil
}

// claim sends the code, once. The caller holds the ledger, so no other ccp can.
func (in *Installer) claim(ctx context.Context, o *offer, code secret.Value) (contract.Claim, error) {
	var opened atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { opened.Store(true) },
	})
	body := bytes.NewReader(o.manifest.ClaimBody(code, o.agent.ID()))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, o.manifest.ClaimURL(), body)
	if err != nil {
		return contract.Claim{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.GetBody = nil // net/http replays a request only if it can get the body again

	if err := in.refuseSpent(code); err != nil {
		return contract.Claim{}, err
	}
	// An empty file cannot be half written, so it needs no temporary name.
	mark := in.spentPath(code)
	err = cmp.Or(safefile.Stage(mark, mark, nil, safefile.Private), safefile.SyncDir(filepath.Dir(mark)))
	if err != nil {
		_ = os.Remove(mark) // it is there if only its sync failed
		return contract.Claim{}, fmt.Errorf("note the code as sent: %w", err)
	}
	// A new client has no idle connection that could turn out to be dead.
	client := httpx.New(httpx.Options{Transport: in.Transport, Timeout: cmp.Or(in.claimTimeout, defaultClaimTimeout)})
	reply, err := httpx.Fetch(client, req, contract.MaxClaimReply)
	if err == nil {
		return contract.ParseClaim(reply.Status, reply.Header, reply.Body)
	}
	if !opened.Load() { // The code never left this machine.
		if removeErr := os.Remove(mark); removeErr == nil {
			return contract.Claim{}, err
		}
	}
	// The cause is not wrapped, because its hint would be to try again.
	return contract.Claim{}, fault.Spent.
		Errorf("the code was sent, and no usable reply came: %s", secret.Redact(err.Error(), code)).
		Hint("the code counts as spent: get a new one, and tell the operator that an install may need revoking")
}

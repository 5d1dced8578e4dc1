package govern

import (
	"context"

	"ccp/clients"
	"ccp/pkg/frost"
)

// An Inspection is what the host can tell about itself. It is not evidence: only
// the server's receipt is.
type Inspection struct {
	Seen
	Verdict  frost.Verdict // by the installed manifest; unknown without a sound one
	Findings []frost.Finding

	KeyErr    error // why the host could not sign an attestation
	Latest    int64 // the server's newest version, verified; 0 with a ServerErr
	ServerErr error // [ErrNothingPublished] included
}

// Inspect grades the disk locally, reads the key and asks for the newest manifest.
// It sends no attestation and repairs nothing.
func (h *Host) Inspect(ctx context.Context, agents []clients.Agent) (*Inspection, error) {
	e, err := h.enrolled(ctx)
	if err != nil {
		return nil, err
	}
	out := &Inspection{}
	a := newAttestation(e)
	if err := h.observe(ctx, e, agents, a, &out.Seen); err != nil {
		return nil, err
	}
	out.Verdict, out.Findings = frost.Grade(out.manifest, a)
	_, out.KeyErr = h.identity.Key(ctx)
	offer, _, err := h.newest(ctx, e, h.dial(e.Server))
	out.Latest, out.ServerErr = offer.Bundle.Manifest().Version, err
	return out, nil
}

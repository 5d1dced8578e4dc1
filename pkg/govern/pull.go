package govern

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
	"ccp/pkg/plan"
)

var (
	// ErrNothingPublished means that the host's channel has no bundle.
	ErrNothingPublished = errors.New("nothing is published")
	// ErrExpired means that the server's newest bundle is past its signed expiry.
	ErrExpired = errors.New("the newest bundle has expired")
)

// PullOptions adjust [Host.Pull].
type PullOptions struct {
	// Agents get the hook, the skills and the servers. The user has agreed to that.
	Agents []clients.Agent
	// Replace is the user's own server entries that they have agreed to give up.
	Replace []plan.Slot
	// ResetFloor accepts the server's bundle even if it is older than, or
	// differs from, one accepted before. The next attestation reports it.
	ResetFloor bool
	// Progress, if set, is told how many bytes of the download have arrived.
	Progress func(done, total int64)
}

// A Bundle describes an installed bundle.
type Bundle struct {
	Channel   string       `json:"channel"`
	Version   int64        `json:"version"`
	ID        frost.Digest `json:"id"`
	Root      string       `json:"root"`
	Files     int          `json:"files"`
	Published frost.Time   `json:"published,omitzero"` // zero if the manifest is damaged
	Expires   frost.Time   `json:"expires,omitzero"`
}

func describe(a bundle.Active, v frost.Verified) *Bundle {
	m := v.Manifest()
	return &Bundle{a.Channel, a.Version, a.ID, a.Root, len(m.Artifacts), m.Published, m.Expires}
}

// Pulled is the outcome of [Host.Pull].
type Pulled struct {
	Bundle   *Bundle            `json:"bundle"`
	Updated  bool               `json:"updated"` // another bundle became active
	Previous int64              `json:"previous_version,omitempty"`
	Fetched  int                `json:"fetched"` // blobs
	Repairs  []frost.Repair     `json:"repairs"`
	Aside    string             `json:"set_aside,omitempty"` // the folder of files taken out of the bundle
	Steps    []plan.Step        `json:"-"`                   // in the agents
	Servers  []serverlist.Entry `json:"-"`                   // those that were written
}

// Pull makes the channel's newest bundle the active one, and repairs it. It needs
// no private key. After any error the installed bundle is as whole as it was.
func (h *Host) Pull(ctx context.Context, o PullOptions) (*Pulled, error) {
	if _, err := h.enrolled(ctx); err != nil {
		return nil, err // before the lock makes any file
	}
	// The manifest is fetched under the lock, or a pull that waited would take
	// its own stale copy for a rollback.
	unlock, err := h.bundles.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	e, err := h.enrolment()
	if err != nil {
		return nil, err
	}
	server := h.dial(e.Server)
	offer, rotated, err := h.newest(ctx, e, server)
	if err == nil && (rotated || e.FromSpare) {
		err = h.identity.Save(e)
	}
	if err != nil {
		return nil, err
	}
	// An expired bundle is never installed, but the one in force is still repaired.
	stale := expired(offer.Bundle, offer.Now)
	if active, _ := h.bundles.Active(); stale != nil && active.ID != offer.Bundle.ID() {
		return nil, stale
	}
	offer.Vet, offer.ResetFloor, offer.Progress = h.vet, o.ResetFloor, o.Progress
	if e.Job != nil {
		offer.Floor, offer.FloorID = e.Job.Floor, e.Job.FloorID
	}
	change, err := h.bundles.Install(ctx, offer)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, hint(err, "check the free space and permissions of "+h.home+", then run 'ccp pull' again")
	} else if err != nil {
		return nil, err
	}
	_ = os.Remove(h.refusalPath())
	// Still under the lock, so that an attestation sees the root and the agents at one version.
	src := &rollout.Source{Active: change.Active, Bundle: offer.Bundle, Replace: o.Replace}
	spread, err := h.machine.Apply(ctx, o.Agents, src, offer.Now)
	if e.Job != nil {
		err = errors.Join(err, h.share(ctx, o.Agents, src, change.Switched, offer.Now))
	}
	return &Pulled{
		Bundle: describe(change.Active, offer.Bundle), Updated: change.Switched, Previous: change.Previous,
		Fetched: change.Fetched, Repairs: append(append([]frost.Repair{}, change.Repairs...), spread.Repairs...), Aside: change.Aside,
		Steps: spread.Steps, Servers: spread.Servers,
	}, cmp.Or(err, stale)
}

// newest fetches the channel's manifest and verifies it against the pin. It
// reports whether e has moved on to a later root, for the caller to save.
func (h *Host) newest(ctx context.Context, e *identity.Enrolment, server authority) (bundle.Offer, bool, error) {
	raw, err := server.Manifest(ctx, e.Channel)
	if ccpdclient.RefusalCode(err) == frost.CodeNoBundle {
		err = fault.Unknown.Errorf("%w on channel %s of %s", ErrNothingPublished, e.Channel, e.Server).
			Hint("once the operator has run 'ccpd publish', run 'ccp pull'")
	}
	if err != nil {
		return bundle.Offer{}, false, err
	}
	var m frost.Manifest
	if err := frost.Decode(raw, &m); err != nil {
		return bundle.Offer{}, false, ccpdclient.Untrusted("manifest", err)
	}
	var v frost.Verified
	rotated, err := verify(ctx, e, server, func(t frost.Trust) (err error) {
		v, err = t.VerifyManifest(m)
		return err
	})
	if err == nil && v.Channel() != e.Channel {
		err = fmt.Errorf("%w: it is for channel %s, and this machine follows %s", frost.ErrMismatch, v.Channel(), e.Channel)
	}
	if err != nil {
		return bundle.Offer{}, false, ccpdclient.Untrusted("manifest", err)
	}
	return bundle.Offer{Bundle: v, Raw: raw, Trust: e.Trust, Now: frost.At(h.now()), Fetch: server.Blobs}, rotated, nil
}

func expired(v frost.Verified, now frost.Time) error {
	if !v.Expired(now) {
		return nil
	}
	return fault.Refused.Errorf("%w: version %d was good until %s, and this machine's clock says %s", ErrExpired, v.Version(), v.Manifest().Expires, now).
		Hint("what is installed stays in force; ask the publisher to publish again")
}

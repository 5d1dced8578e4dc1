package govern

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
	"ccp/pkg/mcp/signin"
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
	// Clients names agents to govern. With none, the pull is for those that are
	// governed already; a job has only those that it names, here or with Only.
	Clients []string
	// Only, if set, narrows the agents to those for which it is true.
	Only func(clients.Agent) bool
	// User is asked for consent to the hook, and sees the progress. If nil, nobody is there.
	User *ui.Console
	// OfferToReplace asks the user about each server of their own that has the name
	// of the bundle's. Without it, even --yes replaces none.
	OfferToReplace bool

	attestsNext bool // the caller attests whatever the outcome
	// ResetFloor accepts the server's bundle even if it is older than, or
	// differs from, one accepted before. The next attestation reports it.
	ResetFloor bool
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
	Bundle   *Bundle        `json:"bundle"`
	Updated  bool           `json:"updated"` // another bundle became active
	Previous int64          `json:"previous_version,omitempty"`
	Fetched  int            `json:"fetched"` // blobs
	Repairs  []frost.Repair `json:"repairs"`
	Aside    string         `json:"set_aside,omitempty"` // the folder of files taken out of the bundle

	Steps      []plan.Step     `json:"-"` // in the agents
	Unfinished []ServerSetUp   `json:"-"`
	Reload     []clients.Agent `json:"-"` // those whose servers have changed
	Notices    []string        `json:"-"`

	servers []serverlist.Entry // those that were written
}

// A ServerSetUp is what the user must still do before a server that was just written works.
type ServerSetUp struct {
	Name  string
	Login bool     // it has no sign-in yet
	Unset []string // the variables that it needs
}

// Pull makes the channel's newest bundle the active one, repairs it, and puts the hook,
// skills and servers in each agent that has the user's consent. It needs no private key.
// After any error the installed bundle is as whole as it was, and once that bundle is
// in place there is an outcome, even beside an error.
func (h *Host) Pull(ctx context.Context, o PullOptions) (*Pulled, error) {
	if o.User == nil {
		o.User = &ui.Console{Out: io.Discard, Err: io.Discard}
	}
	if h.IsJob() && len(o.Clients) == 0 && o.Only == nil {
		return h.pull(ctx, &rollout.Choice{}, o)
	}
	choice, err := h.machine.Choose(o.Clients, false)
	if err != nil {
		return nil, err
	}
	if o.Only != nil {
		choice.Agents = slices.DeleteFunc(choice.Agents, func(a clients.Agent) bool { return !o.Only(a) })
	}
	if err := choice.Consent(ctx, o.User); err != nil {
		return nil, err
	}
	return h.pull(ctx, choice, o)
}

// pull is [Host.Pull] for agents that have had their consent. It asks about the user's
// own servers between two installs, so that no lock waits for the answer.
func (h *Host) pull(ctx context.Context, choice *rollout.Choice, o PullOptions) (*Pulled, error) {
	logins := h.machine.ListedLogins()
	progress, stop := o.User.Progress("Pulling")
	in := installation{choice: choice, user: o.User, resetFloor: o.ResetFloor, progress: progress}
	pulled, err := h.install(ctx, in)
	stop()
	if pulled == nil {
		h.noteLaterManifest(err)
		if repaired := h.repairFromDisk(ctx, o, err); repaired && errors.Is(err, identity.ErrNotEnrolled) {
			err = h.explainLocalOnly(ctx, err)
		}
		if errors.Is(err, errNotActivated) && !o.attestsNext && !h.IsJob() {
			// The admin must learn that this machine lacks the bundle. Any later attestation says so too.
			_, _ = h.Attest(ctx, AttestOptions{})
		}
		return nil, err
	}
	var replace []plan.Slot
	for _, step := range pulled.Steps {
		if !o.OfferToReplace || !step.Replaceable() {
			continue
		}
		if declined := step.ConfirmReplace(ctx, o.User); declined == nil {
			replace = append(replace, step.Slot)
		}
	}
	if replace != nil {
		var again *Pulled
		again, err = h.install(ctx, installation{choice: choice, user: o.User, replace: replace})
		if again != nil {
			// What still yields to the user's own entries is among the second install's steps.
			pulled.Steps = slices.DeleteFunc(pulled.Steps, func(s plan.Step) bool { return s.Action == plan.Yield })
			pulled.Steps = append(pulled.Steps, again.Steps...)
			pulled.servers = append(pulled.servers, again.servers...)
			pulled.Bundle = again.Bundle
		}
	}
	h.signOutOfRemoved(ctx, logins, choice.Agents, o.User)
	pulled.Unfinished, pulled.Reload = h.unfinished(pulled.servers), withChangedServers(choice.Agents, pulled.Steps)
	return pulled, fault.Join(err, ctx.Err())
}

// An installation is the part of a pull that holds the lock, and so asks nothing.
type installation struct {
	choice     *rollout.Choice
	user       rollout.User // for warnings
	replace    []plan.Slot  // the user's own servers that they have agreed to give up
	resetFloor bool
	progress   func(done, total int64)
}

func (h *Host) install(ctx context.Context, in installation) (*Pulled, error) {
	// The manifest is fetched under the lock, or a pull that waited would take
	// its own stale copy for a rollback.
	e, unlock, err := h.lockEnrolled(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	jobPulled := h.noteJobStart(in.choice.Agents)
	offer, move, err := h.offered(ctx, e)
	if err != nil {
		return nil, err
	}
	// An expired bundle is never installed, but the one in force is still repaired.
	stale := expired(offer.Bundle, offer.Now)
	if active, _ := h.bundles.Active(); stale != nil && active.ID != offer.Bundle.ID() {
		return nil, stale
	}
	offer.Vet, offer.ResetFloor, offer.Progress = h.tryOut, in.resetFloor, in.progress
	change, err := h.bundles.Install(ctx, offer)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, hint(err, "check the free space and permissions of "+h.home+", then run 'ccp pull' again")
	} else if err != nil {
		return nil, err
	}
	_ = os.Remove(h.refusalPath())
	moved, moveErr := h.follow(e, move)
	// Still under the lock, so that an attestation sees the root and the agents at one version.
	src := &rollout.Source{Active: change.Active, Bundle: offer.Bundle, Replace: in.replace}
	listErr := h.machine.Remember(in.choice, in.user)
	applied, err := h.machine.Apply(ctx, in.choice.Agents, src, offer.Now)
	if err == nil {
		jobPulled(change.Active.ID)
	}
	if e.Job != nil && change.Switched {
		h.updateOtherJobs(ctx, src, in.user)
	}
	return &Pulled{
		Bundle: describe(change.Active, offer.Bundle), Updated: change.Switched, Previous: change.Previous,
		Fetched: change.Fetched, Aside: change.Aside,
		Repairs: append([]frost.Repair{}, slices.Concat(change.Repairs, applied.Repairs)...),
		Steps:   applied.Steps, Notices: append(moved, applied.Notices...), servers: applied.Servers,
	}, fault.Join(err, moveErr, listErr, stale)
}

func (h *Host) unfinished(servers []serverlist.Entry) []ServerSetUp {
	var list []ServerSetUp
	for _, s := range servers {
		if slices.ContainsFunc(list, func(listed ServerSetUp) bool { return listed.Name == s.Name }) {
			continue
		}
		unset := slices.DeleteFunc(s.Variables(), func(name string) bool { return h.machine.Env.Get(name) != "" })
		if login := s.Login && !h.signedIn(s.Name, s.URL); login || len(unset) > 0 {
			list = append(list, ServerSetUp{s.Name, login, unset})
		}
	}
	return list
}

func (h *Host) signedIn(name, url string) bool {
	store, err := signin.Open(h.machine.Env, h.issuers)
	if err != nil {
		return false
	}
	status, err := store.Status(name)
	return err == nil && status.URL == url
}

func withChangedServers(agents []clients.Agent, steps []plan.Step) []clients.Agent {
	return slices.DeleteFunc(slices.Clone(agents), func(agent clients.Agent) bool {
		return !slices.ContainsFunc(steps, func(s plan.Step) bool {
			return s.Owner == plan.Bundle && s.File.Path == agent.Config.Path && (s.Writes() || s.Action == plan.Remove)
		})
	})
}

// newest fetches the channel's manifest and verifies it against the pin. It
// may move e on to a later root, for the caller to save.
func (h *Host) newest(ctx context.Context, e *identity.Enrolment, server authority) (bundle.Offer, error) {
	raw, err := server.Manifest(ctx, e.Channel)
	if ccpdclient.RefusalCode(err) == frost.CodeNoBundle {
		err = fault.Unknown.Errorf("%w on channel %s of %s", ErrNothingPublished, e.Channel, e.Server).
			Hint("once the operator has run 'ccpd publish', run 'ccp pull'")
	}
	if err != nil {
		return bundle.Offer{}, err
	}
	var m frost.Manifest
	if err := frost.Decode(raw, &m); err != nil {
		return bundle.Offer{}, ccpdclient.Untrusted("manifest", err)
	}
	var v frost.Verified
	_, err = verify(ctx, e, server, func(t frost.Trust) (err error) {
		v, err = t.VerifyManifest(m)
		return err
	})
	if err == nil && v.Channel() != e.Channel {
		err = fmt.Errorf("%w: it is for channel %s, and this machine follows %s",
			frost.ErrMismatch, v.Channel(), e.Channel)
	}
	if err != nil {
		return bundle.Offer{}, refuseManifest(m, err)
	}
	return bundle.Offer{Bundle: v, Raw: raw, Trust: e.Trust, Now: frost.At(h.now()), Fetch: server.Blobs}, nil
}

func expired(v frost.Verified, now frost.Time) error {
	if !v.Expired(now) {
		return nil
	}
	return fault.Refused.Errorf("%w: version %d was good until %s, and this machine's clock says %s",
		ErrExpired, v.Version(), v.Manifest().Expires, now).
		Hint("what is installed stays in force; ask the admin to publish again")
}

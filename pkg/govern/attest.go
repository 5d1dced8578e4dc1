package govern

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/counts"
	"ccp/pkg/home/identity"
	"ccp/pkg/plan"
)

const receiptsKept = 20

// A LostEnrolmentError means that the host has an identity which its server does not accept.
type LostEnrolmentError struct{ Reason string }

func (e *LostEnrolmentError) Error() string {
	return "the server no longer knows this machine: " + e.Reason
}

func lostEnrolment(code fault.Code, format string, args ...any) *fault.Error {
	return code.Wrap(&LostEnrolmentError{fmt.Sprintf(format, args...)})
}

// AttestOptions adjust [Host.Attest].
type AttestOptions struct {
	// Clients names agents to report on. A machine always reports on all that it has, beside
	// these; a job has only those that it names.
	Clients []string
	// NoProbe reads the agents' files, and starts none of their programs.
	NoProbe bool
	// Subjects are KEY=VALUE, to be signed beside those that a CI system gives.
	Subjects []string

	pulled []plan.Step // of a pull in the same sync
}

// Seen is what the host noted while it hashed its disk.
type Seen struct {
	Bundle   *Bundle // nil if none is installed
	Warnings []error
	Said     map[frost.Place]string // why an agent gave no answer

	manifest frost.Verified
	fixes    map[frost.Finding]fault.Remedy
	named    []string

	withoutConsent []frost.Place
}

// Attested is the outcome of [Host.Attest].
type Attested struct {
	Seen
	Receipt frost.Receipt // verified, and about this very attestation
	File    string        // where the receipt is kept; "" if it could not be
}

// Err returns nil for a compliant verdict, and otherwise the error that has its exit code.
func (at *Attested) Err() error {
	const pull = "run 'ccp pull', then 'ccp attest'"
	switch r := at.Receipt; {
	case r.Verdict == frost.Compliant:
		return nil
	case r.Verdict == frost.Drifted:
		return fault.Drifted.Errorf("drifted, with %s", ui.Count(frost.CountFindings(r.Findings), "finding")).
			Hint("apply the remedy beside each finding, then run 'ccp attest'")
	case r.LatestVersion == 0:
		return fault.Unknown.Errorf("no verdict: nothing is published on channel %s", r.Channel).
			Hint("once the operator has run 'ccpd publish', run 'ccp pull'")
	case at.Bundle == nil:
		return fault.Unknown.Errorf("no verdict: this machine has no bundle").Hint(pull)
	}
	err := fault.Unknown.
		Errorf("no verdict: the server has no record of this machine's bundle, version %d", at.Bundle.Version)
	if at.Bundle.Version >= at.Receipt.LatestVersion { // so a pull would be refused
		return err.Hint("if the server was restored from a backup, the admin must publish again; after that, %s", pull)
	}
	return err.Hint(pull)
}

func newAttestation(e *identity.Enrolment) *frost.Attestation {
	return &frost.Attestation{
		Authority: e.Trust.Authority(), Channel: e.Channel, NoModes: !bundle.HasModes,
		Places: []frost.Place{frost.PlaceBundle}, Coverage: frost.Coverage{Partial: e.Job != nil},
		Inventory: thisSystem(),
	}
}

// Attest hashes the disk, sends what it saw and returns the server's verdict.
// Every verdict is a success. Damaged bundle state is reported, not an error.
func (h *Host) Attest(ctx context.Context, o AttestOptions) (*Attested, error) {
	if h.IsJob() && len(o.Clients) == 0 {
		return h.attest(ctx, nil, o)
	}
	if !h.IsJob() { // jobs attest side by side
		_, unlock, err := h.lockEnrolled(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	choice, err := h.machine.Choose(o.Clients, !h.IsJob())
	if err != nil {
		return nil, err
	}
	out, err := h.attest(ctx, choice.Agents, o)
	if err == nil && !h.IsJob() {
		out.withoutConsent = choice.WithoutConsent()
	}
	return out, err
}

// attest reports on agents. A plain pull may not reach those that the user named.
func (h *Host) attest(ctx context.Context, agents []clients.Agent, o AttestOptions) (*Attested, error) {
	e, err := h.enrolled(ctx)
	if err != nil {
		return nil, err
	}
	key, err := h.privateKey(ctx)
	if err != nil {
		return nil, err
	}
	out := &Attested{Seen: Seen{named: o.Clients}}
	a, report := newAttestation(e), counts.In(h.home).Report()
	a.Subjects, out.Warnings, err = subjectsOf(h.machine.Env, o.Subjects)
	if err != nil {
		return nil, err
	}
	if err := enforce.CheckLocal(h.home); err != nil {
		out.Warnings = append(out.Warnings, err)
	}
	when := rollout.AskIfChanged
	if o.NoProbe {
		when = rollout.AskNever
	}
	if err := h.observe(ctx, h.machine.After(o.pulled), e, agents, when, a, &out.Seen); err != nil {
		return nil, err
	}
	a.Time = frost.At(h.now())
	if out.Bundle != nil { // or else no agent was observed
		if err := h.machine.NoteHooks(agents, a.Notes, a.Time); err != nil {
			out.Warnings = append(out.Warnings, fmt.Errorf("the state of the hooks could not be recorded: %w", err))
		}
	}
	history, err := h.bundles.History(a.Time)
	if err != nil {
		return nil, err
	}
	a.History = history.Repairs
	observed := time.Now()
	out.Warnings = append(out.Warnings, h.describeWork(ctx, a, agents, report.LastDecided, observed)...)
	a.Summarize(out.manifest)

	server := h.dial(e.Server)
	out.Receipt, report, err = h.sendCounted(ctx, server, key, a, report)
	if err != nil {
		if verdict, findings := frost.Grade(out.manifest, a); verdict == frost.Drifted {
			h.machine.NoteInForce(agents, a.BundleID, observed, findings)
		}
		return nil, explainRefusal(err, e, a.Time)
	}
	rotated, err := verify(ctx, e, server, func(t frost.Trust) error {
		_, err := t.VerifyReceipt(out.Receipt, a)
		return err
	})
	if err == nil && !strings.EqualFold(out.Receipt.Name, e.Name) {
		err = fmt.Errorf("%w: it names %s, and this machine is %s", frost.ErrMismatch, out.Receipt.Name, e.Name)
	}
	if err != nil {
		return nil, ccpdclient.Untrusted("receipt", err)
	}
	history.Reported()
	if !a.BundleID.IsZero() {
		h.machine.NoteInForce(agents, a.BundleID, observed, out.Receipt.Findings)
	}
	report.Accepted(a.Nonce)
	out.File, err = h.keep(out.Receipt)
	if err == nil && rotated {
		err = h.advancePin(ctx, e.Trust)
	}
	if err != nil {
		out.Warnings = append(out.Warnings,
			fmt.Errorf("the verdict stands, but this machine could not record it: %w", err))
	}
	return out, nil
}

// observe fills in the bundle that the host has, and what is in its root and agents.
func (h *Host) observe(
	ctx context.Context, machine rollout.Machine, e *identity.Enrolment, agents []clients.Agent,
	when rollout.Asking, a *frost.Attestation, out *Seen,
) error {
	// A pull swaps the root in one step, but not the agents' copies.
	if len(agents) > 0 {
		unlock, err := h.lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if note, why := h.refusal(); why != nil {
		a.Notes, out.Warnings = append(a.Notes, note), append(out.Warnings, why)
	}
	// The detail stays on the host: an error's text holds local paths.
	damaged := func(name string, err error) {
		a.Notes = append(a.Notes, frost.Finding{Code: bundle.CodeStateDamaged, Path: name, Place: frost.PlaceBundle})
		out.Warnings = append(out.Warnings, err)
	}
	active, err := h.bundles.Active()
	switch {
	case errors.Is(err, bundle.ErrNone):
		return nil
	case errors.Is(err, safefile.ErrCorrupt):
		damaged(home.BundleRecord.Name, err)
		return nil
	case err != nil:
		return err
	}
	manifest, err := active.Manifest(e.Trust)
	if err != nil {
		damaged("manifest.json", err)
	} else if err := expired(manifest, frost.At(h.now())); err != nil {
		out.Warnings = append(out.Warnings, err)
	}
	out.Bundle, out.manifest, a.BundleID = describe(active, manifest), manifest, active.ID
	root := bundle.Site{Dir: active.Root, Place: frost.PlaceBundle, Skip: bundle.IsDocs}
	a.Observations, err = bundle.Observe(ctx, root)
	if err != nil {
		return err
	}
	seen, err := machine.Observe(ctx, agents, manifest, when)
	a.Places = append(a.Places, seen.Places...)
	a.Observations = append(a.Observations, seen.Observations...)
	a.Notes = append(a.Notes, seen.Notes...)
	a.Agents, out.fixes, out.Said = seen.Agents, seen.Fixes, seen.Said
	return err
}

// privateKey returns the key that signs this machine's requests.
func (h *Host) privateKey(ctx context.Context) (*frost.PrivateKey, error) {
	key, err := h.identity.Key(ctx)
	if errors.Is(err, identity.ErrKeyLost) {
		return nil, hint(err, "ask the operator for an invite, and run 'ccp enroll'; pulling works meanwhile")
	}
	return key, err
}

// explainRefusal explains why the server refused a request that was signed at the given time.
func explainRefusal(err error, e *identity.Enrolment, signed frost.Time) error {
	enrol := "run 'ccp enroll'"
	if e.Job != nil {
		enrol = "store what 'ccp enroll --print-identity' prints as the new " + host.IdentityVar
	}
	switch ccpdclient.RefusalCode(err) {
	case frost.CodeNotEnrolled:
		return lostEnrolment(fault.Failed, "%s has no enrolment for %s (key %s)", e.Server, e.Name, e.KeyID).
			Hint("the installed bundle stays in force; ask the operator for an invite, and %s", enrol)
	case frost.CodeRevoked:
		return lostEnrolment(fault.Failed, "the identity %s was revoked, or replaced by another machine (key %s)",
			e.Name, e.KeyID).
			Hint("the installed bundle stays in force; "+
				"to come back, ask the operator for 'ccpd invite --replace %s', and %s", e.Name, enrol)
	case frost.CodeWrongAuthority:
		return lostEnrolment(fault.Refused, "%s now has another trust root than the pinned one", e.Server).
			Hint("if the operator confirms that it was set up anew, " +
				"run 'ccp uninstall --purge' and enrol with an invite from it")
	case frost.CodeUnsupportedFormat:
		return hint(err, "ask the operator to upgrade ccpd; the installed bundle stays in force")
	case frost.CodeClockSkew:
		return hint(err, fmt.Sprintf("set the clock: this machine's says %s", signed))
	}
	return err
}

// advancePin saves a later trust root, unless the enrolment has changed meanwhile.
func (h *Host) advancePin(ctx context.Context, later frost.Trust) error {
	unlock, err := h.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := h.enrolment()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(later.Chain().Roots, func(r frost.Root) bool { return r.Digest() == e.Trust.Pin() }) {
		return nil
	}
	e.Trust = later
	return h.identity.Save(e)
}

func (h *Host) receiptsDir() string { return home.Receipts.In(h.home) }

// receipts lists the kept receipts, oldest first.
func (h *Host) receipts() []string {
	entries, _ := os.ReadDir(h.receiptsDir())
	var paths []string
	for _, e := range entries {
		if e.Type().IsRegular() && strings.HasSuffix(e.Name(), ".json") {
			paths = append(paths, filepath.Join(h.receiptsDir(), e.Name()))
		}
	}
	return paths
}

// keep stores a receipt and drops the oldest.
func (h *Host) keep(r frost.Receipt) (string, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	path := filepath.Join(h.receiptsDir(),
		fmt.Sprintf("%s-%.8s.json", h.now().UTC().Format("20060102-150405.000000"), r.Nonce))
	if err := safefile.Write(path, append(data, '\n'), safefile.Private); err != nil {
		return "", err
	}
	others := slices.DeleteFunc(h.receipts(), func(p string) bool { return p == path })
	for _, old := range others[:max(0, len(others)+1-receiptsKept)] {
		_ = os.Remove(old)
	}
	return path, nil
}

// Fix returns what ends a finding.
func (s *Seen) Fix(f frost.Finding) fault.Remedy {
	fix := cmp.Or(s.fixes[f], fault.Remedy{Repair: fault.Pull})
	if id := f.Place.Agent(); slices.Contains(s.named, id) {
		fix.Client = id
	}
	fix.Consent = slices.Contains(s.withoutConsent, f.Place) && fix.Repair != fault.ReplaceServer
	return fix
}

// Remedy tells a person what to do about a finding.
func (s *Seen) Remedy(f frost.Finding) string {
	if _, noted := s.fixes[f]; noted {
		return f.Detail + "; " + s.Fix(f).String()
	}
	return frost.FileRemedy(f.Code, s.Fix(f).PullCommand())
}

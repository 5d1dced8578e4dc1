// Package govern is a host's side of governance: it enrols with an authority,
// pulls that authority's signed bundle, and attests to what is on disk.
package govern

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/keystore"
)

const (
	identityFormat = 1
	keyName        = "host-key"
)

// ErrNotEnrolled means that this host has no identity.
var ErrNotEnrolled = errors.New("this machine is not enrolled")

// A Host is the governance state of one CCP_HOME. It is not safe for concurrent
// use, but any number of Hosts and processes may share that state.
type Host struct {
	home    string
	machine rollout.Machine
	bundles bundle.Store
	secrets *keystore.Store
	dial    func(server string) authority
	now     func() time.Time
	sleep   func(context.Context, time.Duration) bool
	key     *frost.PrivateKey // once read, so that a keyring asks only once
}

// Open returns the host of env. It touches nothing. A nil transport is the real
// network.
func Open(env host.Env, transport http.RoundTripper) (*Host, error) {
	home, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	secrets, err := keystore.New(env)
	if err != nil {
		return nil, err
	}
	return &Host{home: home, machine: rollout.Machine{Env: env, Home: home}, bundles: bundle.In(home), secrets: secrets, dial: restDialer(transport), now: time.Now, sleep: sleep}, nil
}

// An Identity is who a host is, and to whom. It holds no secret.
type Identity struct {
	Name     string      `json:"name"`
	Server   string      `json:"server"`
	Channel  string      `json:"channel"`
	KeyID    frost.KeyID `json:"key_id"`
	Enrolled frost.Time  `json:"enrolled,omitzero"`
}

// An enrolment is an identity with its pinned trust root.
type enrolment struct {
	Identity
	Pin   frost.Digest `json:"pin"`
	Chain frost.Chain  `json:"chain"`

	trust frost.Trust
	spare bool // the first copy is damaged

	job      *frost.JobIdentity // if it comes from CCP_IDENTITY
	unproven bool               // trust is not set: see [Host.enrolled]
}

// enrolmentPaths names two copies, because no pull can repair anything without
// the pin, and no server can be trusted to supply it.
func (h *Host) enrolmentPaths() [2]string {
	return [2]string{home.Identity.In(h.home), home.SpareIdentity.In(h.home)}
}

// enrolment reads the host's identity and trust root, without a connection.
func (h *Host) enrolment() (*enrolment, error) {
	e, err := h.identity()
	if err == nil && e.unproven {
		return nil, fault.Usage.Errorf("this job has not fetched its trust root yet").Hint("run 'ccp pull' first")
	}
	return e, err
}

// identity is [Host.enrolment] for a caller that can do without the trust root.
func (h *Host) identity() (*enrolment, error) {
	if h.IsJob() {
		return h.jobEnrolment()
	}
	return h.storedEnrolment()
}

func (h *Host) storedEnrolment() (*enrolment, error) {
	paths := h.enrolmentPaths()
	e, err := readEnrolment(paths[0])
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Usage.Wrap(ErrNotEnrolled).Hint("get an invite from your ccpd's operator, and run 'ccp enroll'; in CI, set %s", host.IdentityVar)
	case errors.Is(err, safefile.ErrCorrupt):
		if e, spareErr := readEnrolment(paths[1]); spareErr == nil {
			e.spare = true
			return e, nil
		}
		return nil, fault.Failed.Wrap(err).Hint("run 'ccp enroll' again; the invite that this machine redeemed still works for it")
	}
	return e, err
}

func readEnrolment(path string) (*enrolment, error) {
	var e enrolment
	if err := safefile.LoadState(path, identityFormat, &e); err != nil {
		return nil, err
	}
	var trustErr error
	e.trust, trustErr = frost.VerifyTrust(e.Chain, e.Pin)
	_, serverErr := frost.ParseServerURL(e.Server)
	if errors.Join(trustErr, serverErr, frost.CheckChannel(e.Channel), frost.CheckName(e.Name)) != nil {
		return nil, fault.Failed.Errorf("%s %w", path, safefile.ErrCorrupt)
	}
	return &e, nil
}

func (h *Host) save(e *enrolment) error {
	e.Pin, e.Chain = e.trust.Pin(), e.trust.Chain()
	if e.job != nil {
		return safefile.SaveState(h.jobPath(), identityFormat, e)
	}
	for _, path := range h.enrolmentPaths() {
		if err := safefile.SaveState(path, identityFormat, e); err != nil {
			return err
		}
	}
	return nil
}

// verifying runs check with the pinned trust root and, if that does not name the
// signer, again with a later root that the pinned one vouches for. It reports
// whether e has moved on to such a root, for the caller to save.
func (e *enrolment) verifying(ctx context.Context, server authority, check func(frost.Trust) error) (rotated bool, err error) {
	if err = check(e.trust); !errors.Is(err, frost.ErrUntrustedKey) {
		return false, err
	}
	chain, fetchErr := server.Trust(ctx)
	if fault.CodeOf(fetchErr) == fault.Unreachable {
		return false, fetchErr
	}
	later, chainErr := frost.VerifyTrust(chain, e.Pin)
	if fetchErr != nil || chainErr != nil || check(later) != nil {
		return false, err
	}
	e.trust = later
	return true, nil
}

// untrusted is the error for something from the server that did not verify.
func untrusted(what string, err error) error {
	if fault.CodeOf(err) == fault.Unreachable {
		return err // a later trust root could not be fetched, so nothing is known yet
	}
	refusal := fault.Refused.Errorf("the server's %s is refused: %w", what, err)
	if errors.Is(err, frost.ErrFormat) {
		return refusal.Hint("upgrade ccp")
	}
	return refusal.Hint("check that no proxy or sign-in page answers in the server's place, then tell its operator")
}

// privateKey reads the host's key. One that is damaged counts as not found.
func (h *Host) privateKey(ctx context.Context) (*frost.PrivateKey, error) {
	if h.key != nil {
		return h.key, nil
	}
	if h.IsJob() {
		j, err := h.jobIdentity()
		return j.Key, err
	}
	text, err := h.secrets.Get(ctx, keyName)
	if err == nil {
		h.key, err = frost.ParseKey(text.Reveal())
	}
	if errors.Is(err, keystore.ErrNotFound) || errors.Is(err, safefile.ErrCorrupt) || errors.Is(err, frost.ErrInvalid) {
		return nil, fault.Failed.Errorf("%w: %w", errKeyLost, err)
	}
	return h.key, err
}

var errKeyLost = errors.New("this machine's private key is lost")

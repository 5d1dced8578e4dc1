// Package identity stores who a machine is: its enrolment with a ccpd, the trust
// root that it pinned, and its private key. A CI job brings all three in
// CCP_IDENTITY, and stores only the trust root.
//
// Whoever changes an enrolment holds the bundle store's lock.
package identity

import (
	"context"
	"errors"
	"io/fs"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/keystore"
)

const (
	format  = 1
	keyName = "host-key"
)

var (
	// ErrNotEnrolled means that this machine has no identity.
	ErrNotEnrolled = errors.New("this machine is not enrolled")
	// ErrKeyLost means that the private key is missing or damaged.
	ErrKeyLost = errors.New("this machine's private key is lost")
)

// An Identity is who a machine is, and to whom. It holds no secret.
type Identity struct {
	Name     string      `json:"name"`
	Server   string      `json:"server"`
	Channel  string      `json:"channel"`
	KeyID    frost.KeyID `json:"key_id"`
	Enrolled frost.Time  `json:"enrolled,omitzero"`
}

// An Enrolment is an identity with its pinned trust root.
type Enrolment struct {
	Identity
	Trust frost.Trust
	// NeedsTrust says that Trust is not set, because a job has yet to fetch it.
	NeedsTrust bool
	// FromSpare says that the first copy is missing or damaged. Saving repairs it.
	FromSpare bool
	// Job is set if the enrolment comes from CCP_IDENTITY.
	Job *frost.JobIdentity

	pin frost.Digest // as stored or, with nothing stored, the job's
}

// A record is the stored form of an enrolment.
type record struct {
	Identity
	Pin   frost.Digest `json:"pin"`
	Chain frost.Chain  `json:"chain"`
}

// A Store is the identity of one CCP_HOME. It is not safe for concurrent use, but
// any number of stores and processes may share that folder.
type Store struct {
	env     host.Env
	home    string
	secrets *keystore.Store
	key     *frost.PrivateKey // kept once read, so that a keyring asks only once
}

// Open returns the store of env's CCP_HOME. It touches nothing.
func Open(env host.Env) (*Store, error) {
	dir, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	secrets, err := keystore.New(env)
	return &Store{env: env, home: dir, secrets: secrets}, err
}

// Load returns the job's enrolment or else the machine's, without a connection.
func (s *Store) Load() (*Enrolment, error) {
	if s.IsJob() {
		return s.loadJob()
	}
	return s.LoadMachine()
}

// LoadMachine returns the machine's own enrolment, whether or not CCP_IDENTITY is set.
func (s *Store) LoadMachine() (*Enrolment, error) {
	e, err := read(home.Identity.In(s.home))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, safefile.ErrCorrupt) {
		if e, spareErr := read(home.SpareIdentity.In(s.home)); spareErr == nil {
			e.FromSpare = true
			return e, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Usage.Wrap(ErrNotEnrolled).
			Hint("get an invite from your ccpd's operator, and run 'ccp enroll'; in CI, set %s", host.IdentityVar)
	case errors.Is(err, safefile.ErrCorrupt):
		return nil, fault.Failed.Wrap(err).
			Hint("run 'ccp enroll' again; the invite that this machine redeemed still works for it")
	}
	return e, err
}

func read(path string) (*Enrolment, error) {
	var r record
	if err := safefile.LoadState(path, format, &r); err != nil {
		return nil, err
	}
	trust, trustErr := frost.VerifyTrust(r.Chain, r.Pin)
	_, serverErr := frost.ParseServerURL(r.Server)
	if errors.Join(trustErr, serverErr, frost.CheckChannel(r.Channel), frost.CheckName(r.Name)) != nil {
		return nil, fault.Failed.Errorf("%s %w", path, safefile.ErrCorrupt)
	}
	return &Enrolment{Identity: r.Identity, Trust: trust, pin: r.Pin}, nil
}

// Save stores e, and pins its trust root. A machine keeps two copies, because no
// pull can repair anything without the pin, and no server can be trusted to supply it.
func (s *Store) Save(e *Enrolment) error {
	copies := []home.Entry{home.Identity, home.SpareIdentity}
	if e.Job != nil {
		copies = []home.Entry{home.Job}
	}
	for _, entry := range copies {
		err := safefile.SaveState(entry.In(s.home), format, record{e.Identity, e.Trust.Pin(), e.Trust.Chain()})
		if err != nil {
			return err
		}
	}
	return nil
}

// Key returns the private key. It fails with [ErrKeyLost] or [keystore.ErrLocked].
func (s *Store) Key(ctx context.Context) (*frost.PrivateKey, error) {
	if s.key != nil {
		return s.key, nil
	}
	if s.IsJob() {
		job, err := s.parseJob()
		return job.Key, err
	}
	text, err := s.secrets.Get(ctx, keyName)
	if err == nil {
		s.key, err = frost.ParseKey(text.Reveal())
	}
	if errors.Is(err, keystore.ErrNotFound) || errors.Is(err, safefile.ErrCorrupt) || errors.Is(err, frost.ErrInvalid) {
		return nil, fault.Failed.Errorf("%w: %w", ErrKeyLost, err)
	}
	return s.key, err
}

// NewKey makes and stores a private key, in place of any other.
func (s *Store) NewKey(ctx context.Context) (*frost.PrivateKey, error) {
	key := frost.NewKey()
	_, err := s.secrets.Set(ctx, keyName, secret.New(key.Export()))
	if errors.Is(err, keystore.ErrLocked) {
		return nil, fault.CodeOf(err).Wrap(err).
			Hint("on a machine where nobody can unlock it, set %s=file to keep the key in a private file",
				keystore.KeyringVar)
	} else if err != nil {
		return nil, err
	}
	s.key = key
	return key, nil
}

// KeyPlace says where the machine's key is, without opening the keyring.
func (s *Store) KeyPlace() (keystore.Place, error) { return s.secrets.Locate(keyName) }

// DeleteKey forgets the machine's key. [keystore.ErrLocked] means that a copy stays in the keyring.
func (s *Store) DeleteKey(ctx context.Context) error {
	s.key = nil
	return s.secrets.Delete(ctx, keyName)
}

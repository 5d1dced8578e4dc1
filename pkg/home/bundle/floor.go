package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// Reasons to refuse a validly signed bundle. [Offer.ResetFloor] overrides each.
var (
	ErrRollback  = errors.New("rollback refused")
	ErrFork      = errors.New("fork refused")
	ErrFloorLost = errors.New("the newest version that this host accepted is not known")
)

const resetHint = "if the operator confirms that the server's bundle is the right one, " +
	"'ccp pull --reset-floor' accepts it and reports that it did"

// rebuild makes a record from the kept manifests, for when the real one is
// missing or, with cause, damaged. It returns ErrFloorLost beside its best effort
// if a floor might then be too low.
func (s Store) rebuild(trust frost.Trust, channel string, cause error, now frost.Time) (record, error) {
	r := record{Channel: channel, Floors: map[string]floor{}, Retired: map[string]frost.Time{}}
	names, err := s.folders()
	if err != nil {
		return r, err
	}
	var unproven int64
	for _, name := range names {
		r.Retired[name] = now
		v, err := verifyKept(s.versions(name), trust)
		switch {
		case err != nil:
			unproven = max(unproven, folderVersion(name))
			cause = err
		case v.Version() > r.Floors[v.Channel()].Version:
			r.Floors[v.Channel()] = floor{v.Version(), v.ID()}
			if v.Channel() == channel {
				index, err := indexOf(v)
				if err != nil {
					return r, err
				}
				r.Folder, r.Index = name, frost.Sum(index)
			}
		}
	}
	delete(r.Retired, r.Folder)
	if cause != nil && (r.Folder == "" || unproven > r.Floors[channel].Version) {
		// The cause's own advice, to pull, would be wrong here.
		return r, fault.Refused.Errorf("%w: %s", ErrFloorLost, cause.Error()).Hint(resetHint)
	}
	return r, nil
}

// Kept offers the newest bundle of a channel whose signed manifest is on disk. Installing it repairs
// all that needs no download, and has the same checks against rollback as any other offer.
func (s Store) Kept(trust frost.Trust, channel string, now frost.Time) (Offer, error) {
	r, err := s.record()
	if err != nil {
		r, err = s.rebuild(trust, channel, nil, now)
	}
	if err != nil {
		return Offer{}, err
	} else if r.Folder == "" {
		return Offer{}, ErrNone
	}
	offer := Offer{Trust: trust, Now: now, Fetch: func(context.Context, []frost.Digest) (io.ReadCloser, error) {
		return nil, errors.New("a file of the bundle has to be downloaded again")
	}}
	if offer.Bundle, err = verifyKept(s.versions(r.Folder), trust); err != nil {
		return Offer{}, err
	}
	offer.Raw, err = readFile(s.versions(r.Folder), manifestName)
	return offer, err
}

// loadRecord reads or rebuilds the record, and notes in in.change what it did.
func (in *install) loadRecord() (err error) {
	in.record, err = in.store.record()
	missing := errors.Is(err, fs.ErrNotExist)
	if !missing && !errors.Is(err, safefile.ErrCorrupt) {
		return err
	}
	if missing {
		err = nil
	}
	in.rebuilt = true
	in.record, err = in.store.rebuild(in.Trust, in.Bundle.Channel(), err, in.Now)
	if !missing || err != nil || len(in.record.Floors) > 0 {
		in.repaired(CodeStateDamaged, filepath.Base(in.store.recordPath()))
	}
	return in.overridable(err)
}

// checkFloor refuses a bundle that is older than f, or a different one with the
// same version.
func (in *install) checkFloor(f floor) error {
	switch b := in.Bundle; {
	case b.Version() < f.Version:
		return in.overridable(fault.Refused.Errorf(
			"%w: the server offers version %d of channel %s, which is older than the accepted version %d",
			ErrRollback, b.Version(), b.Channel(), f.Version).
			Hint("nothing was changed; ask the admin to publish a version above %d", f.Version).Hint(resetHint))
	case b.Version() == f.Version && b.ID() != f.ID:
		dir, err := in.keepFork(f)
		if err != nil {
			return err
		}
		return in.overridable(fault.Refused.Errorf(
			"%w: version %d of channel %s was bundle %s, and the server now says it is %s",
			ErrFork, f.Version, b.Channel(), f.ID.Short(), b.ID().Short()).
			Hint("the installed bundle stays; give the signed manifests in %s to the operator", dir).Hint(resetHint))
	}
	return nil
}

// overridable ignores a refusal if the user asked for that, and notes so in the history.
func (in *install) overridable(err error) error {
	if !in.ResetFloor || fault.CodeOf(err) != fault.Refused {
		return err
	}
	if !in.change.FloorReset {
		in.change.FloorReset = true
		channel := in.Bundle.Channel()
		in.repaired(CodeFloorReset, fmt.Sprintf("%s: version %d to %d", channel,
			max(in.record.Floors[channel].Version, in.Floor), in.Bundle.Version()))
	}
	return nil
}

// keepFork saves both signed manifests, which prove the fork without the server.
func (in *install) keepFork(accepted floor) (string, error) {
	dir := in.store.forksDir()
	keep := func(id frost.Digest, raw []byte) error {
		name := fmt.Sprintf("%s-%d-%s.json", in.Bundle.Channel(), accepted.Version, id.Short())
		return safefile.Write(filepath.Join(dir, name), raw, safefile.Private)
	}
	err := keep(in.Bundle.ID(), in.Raw)
	if in.oldBundle.ID() == accepted.ID && in.oldRaw != nil {
		err = errors.Join(err, keep(accepted.ID, in.oldRaw))
	}
	return dir, err
}

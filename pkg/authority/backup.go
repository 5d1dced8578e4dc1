package authority

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// A backup is a SQLite database, whichever engine it came from, in gzip, whose
// checksum and length show damage. The gzip comment gives the format, and the
// database its own schema version.
const (
	backupComment = "ccpd backup, format %d"
	backupFormat  = 1
)

// Backup writes one moment of the authority to w, while it goes on serving. It
// works in the empty private folder scratch.
func (s *Service) Backup(ctx context.Context, w io.Writer, scratch string) error {
	return s.backUp(ctx, s.store.Snapshot, w, scratch)
}

// A BackupFunc does what [Service.Backup] does.
type BackupFunc func(ctx context.Context, w io.Writer, scratch string) error

func (s *Service) backUp(ctx context.Context, snapshot store.SnapshotFunc, w io.Writer, scratch string) error {
	if err := snapshot(ctx, scratch); err != nil {
		return err
	}
	database, err := os.Open(store.DatabaseFile(scratch))
	if err != nil {
		return err
	}
	defer database.Close()
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	packed.Comment, packed.ModTime = fmt.Sprintf(backupComment, backupFormat), s.Now()
	_, err = io.Copy(packed, database)
	return errors.Join(err, packed.Close())
}

// A Backup is a backup file that has been unpacked and verified.
type Backup struct {
	Made    time.Time
	URL     string
	Trust   frost.Trust
	service *Service
}

// OpenBackup unpacks r in the empty private folder scratch, and checks its
// checksum, its keys, and every signature and file of its bundles. The caller
// closes it.
func OpenBackup(ctx context.Context, r io.Reader, scratch string) (*Backup, error) {
	packed, err := gzip.NewReader(r)
	var format int
	if err == nil {
		_, err = fmt.Sscanf(packed.Comment, backupComment, &format)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("it is not a backup").Hint("name a file that 'ccpd backup' wrote")
	} else if format > backupFormat {
		return nil, fault.Usage.Errorf("it has format %d, and this release reads up to %d", format, backupFormat).
			Hint("upgrade ccpd")
	}
	b := &Backup{Made: packed.ModTime}
	database, err := safefile.CreatePrivate(store.DatabaseFile(scratch))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(database, packed) //nolint:gosec // the operator's own file, of any size
	if err := errors.Join(err, database.Close()); err != nil {
		if _, disk := errors.AsType[*os.PathError](err); disk {
			return nil, err
		}
		return nil, damaged(err)
	}
	if b.service, err = open(ctx, store.Location{Dir: scratch}); err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	b.URL, b.Trust = b.service.url, b.service.trust
	if err := b.service.verifyBundles(ctx); err != nil {
		return nil, errors.Join(damaged(err), b.Close())
	}
	return b, nil
}

func damaged(err error) error {
	return fault.Usage.Errorf("it is damaged or cut short: %w", err).Hint("nothing was changed; use another copy")
}

func (s *Service) verifyBundles(ctx context.Context) error {
	if _, err := s.current(ctx); err != nil {
		return err
	}
	versions, err := s.store.Versions(ctx)
	if err != nil {
		return err
	}
	checked := map[frost.Digest]bool{}
	for _, v := range versions {
		b, err := s.bundle(ctx, v.BundleID)
		if err != nil {
			return err
		}
		for _, a := range b.Artifacts() {
			if checked[a.SHA256] {
				continue
			}
			sum := sha256.New()
			if err := s.store.CopyBlob(ctx, sum, a.SHA256); err != nil {
				return fmt.Errorf("%q: %w", a.Path, err)
			} else if frost.Digest(sum.Sum(nil)) != a.SHA256 {
				return fmt.Errorf("%q does not match its digest", a.Path)
			}
			checked[a.SHA256] = true
		}
	}
	return nil
}

// Close releases the unpacked database.
func (b *Backup) Close() error { return b.service.Close() }

// Restored is what a restore leaves for the admin to do.
type Restored struct {
	// VoidInvites could still be used before, as far as the data that was there, or else the backup, says.
	VoidInvites []store.OpenInvite `json:"void_invites"`
	// LostMachines were enrolled in the data that was there, and are not in the backup.
	LostMachines []string `json:"lost_machines,omitempty"`
	// KeyRetired says that the backup's bundles are signed by a key that a later rotation retired.
	KeyRetired bool `json:"signing_key_retired,omitempty"`
}

// Restore makes the store at a location hold b, as [store.Store.Restore] says.
// If an authority is there already, it first has to pass consent, and is then given
// to save while nothing can write to it.
func (b *Backup) Restore(
	ctx context.Context, at store.Location, consent func() error, save func(existing BackupFunc) error,
) (r Restored, err error) {
	existing, err := open(ctx, at)
	if errors.Is(err, store.ErrNotFound) {
		if r.VoidInvites, err = b.service.usableInvites(ctx); err != nil {
			return r, err
		}
		db, err := at.Create(ctx)
		if err != nil {
			return r, err
		}
		appeared := func(store.SnapshotFunc) error {
			return fault.Failed.Errorf("%s got an authority meanwhile", at).Hint("run this again")
		}
		return r, errors.Join(db.Restore(ctx, b.service.store, b.service.Now(), appeared), db.Close())
	} else if err != nil {
		return r, fault.CodeOf(err).Wrap(err).
			Hint("if it is damaged, move it aside, or restore to an empty --dir or --database")
	}
	defer existing.Close()
	if existing.trust.Authority() != b.Trust.Authority() {
		return r, fault.Usage.Errorf("%s holds another authority than the backup's", at).
			Hint("restore to an empty --dir or --database")
	}
	if err := consent(); err != nil {
		return r, err
	}
	if r.VoidInvites, err = existing.usableInvites(ctx); err != nil {
		return r, err
	}
	if r.LostMachines, err = existing.store.EnrolledSince(ctx, b.service.store); err != nil {
		return r, err
	}
	live, saved := existing.trust.Root(), b.Trust.Root()
	r.KeyRetired = live.Sequence > saved.Sequence && live.SigningKey != saved.SigningKey
	return r, existing.store.Restore(ctx, b.service.store, b.service.Now(), func(snapshot store.SnapshotFunc) error {
		return save(func(ctx context.Context, w io.Writer, scratch string) error {
			return existing.backUp(ctx, snapshot, w, scratch)
		})
	})
}

func (s *Service) usableInvites(ctx context.Context) ([]store.OpenInvite, error) {
	list, err := s.OpenInvites(ctx)
	now := s.now()
	isOver := func(in store.OpenInvite) bool { return in.Used >= in.Uses || in.Expires <= now }
	return slices.DeleteFunc(list, isOver), err
}

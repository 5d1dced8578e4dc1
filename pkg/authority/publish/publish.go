// Package publish turns a folder into the next version of a bundle. It runs on
// the admin's side: the signing key signs here and goes nowhere.
package publish

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// Options say where and how to publish.
type Options struct {
	Channel  string
	Lifetime time.Duration // until the bundle expires; 0 for never
	Key      *frost.PrivateKey
	Now      time.Time
	Note     store.Note
}

// A Release is a signed manifest that is ready to publish.
type Release struct {
	// Bundle is the next version, or the latest one when Unchanged.
	Bundle    frost.Verified
	Diff      // from the channel's latest version
	Unchanged bool
	// Source is the version whose content is published again, if any.
	Source frost.Verified

	folder *Folder
	note   store.Note
}

// Trust returns the authority's chain if it ends in key. The key is the pin:
// nobody else can have signed a root that names it.
func Trust(ctx context.Context, op authority.Operator, key *frost.PrivateKey) (frost.Trust, error) {
	chain, err := op.Trust(ctx)
	if err != nil {
		return frost.Trust{}, err
	}
	return endsIn(chain, key)
}

func endsIn(chain frost.Chain, key *frost.PrivateKey) (frost.Trust, error) {
	trust, err := frost.VerifyTrustKey(chain, key.ID())
	switch {
	case errors.Is(err, frost.ErrMismatch):
		return trust, fault.Refused.Errorf("the key is %s, and this authority's signing key is %s", key.ID(),
			chain.Roots[len(chain.Roots)-1].SigningKey.ID()).
			Hint("name the file that 'ccpd init' or 'ccpd rotate' wrote with --key; if this is that key, this is not " +
				"your server as you left it").
			Hint("if it was restored from before a rotation, first run 'ccpd rotate' with the key's .trust.json " +
				"file beside it, or named with --trust")
	case err != nil:
		return trust, fault.Refused.Wrap(err)
	case trust.Root().SigningKey != key.Public():
		return trust, fault.Refused.Errorf("key %s was retired by a rotation, and the signing key is now %s", key.ID(),
			trust.Root().SigningKey.ID()).
			Hint("use the key that 'ccpd rotate' wrote")
	}
	return trust, nil
}

// Prepare compares a folder with the channel's latest bundle and signs the next
// version. It changes nothing.
func Prepare(ctx context.Context, op authority.Operator, folder *Folder, o Options) (*Release, error) {
	trust, err := Trust(ctx, op, o.Key)
	if err != nil {
		return nil, err
	}
	r := &Release{folder: folder}
	return r, r.sign(ctx, op, trust, folder.Artifacts, o)
}

// PrepareCopy is [Prepare] for the content of a version that is published
// already. Version 0 is the channel's latest.
func PrepareCopy(
	ctx context.Context, op authority.Operator, channel string, version int64, o Options,
) (*Release, error) {
	trust, err := Trust(ctx, op, o.Key)
	if err != nil {
		return nil, err
	}
	r := &Release{}
	if r.Source, err = find(ctx, op, trust, channel, version); err != nil {
		return nil, err
	}
	o.Note.Message = cmp.Or(o.Note.Message, fmt.Sprintf("the content of %s version %d", channel, r.Source.Version()))
	return r, r.sign(ctx, op, trust, slices.Clone(r.Source.Artifacts()), o)
}

// find returns a published version. The latest must bear the current key's
// signature, or a server could have it sign what a stolen, retired key made.
func find(
	ctx context.Context, op authority.Operator, trust frost.Trust, channel string, version int64,
) (frost.Verified, error) {
	var m frost.Manifest
	var err error
	verify := trust.VerifyManifest
	if version == 0 {
		m, err = op.Latest(ctx, channel)
	} else {
		m, err = numbered(ctx, op, channel, version)
		verify = trust.VerifyStoredManifest
	}
	if err != nil {
		return frost.Verified{}, err
	}
	v, err := verify(m)
	if err != nil {
		return v, fault.Refused.Wrap(err).Hint("after a restore, publish on channel %s first", channel)
	} else if m.Channel != channel || version != 0 && m.Version != version {
		return frost.Verified{},
			fault.Refused.Errorf("the server gave version %d of channel %s, which was not asked for", m.Version,
				m.Channel)
	}
	return v, nil
}

func numbered(ctx context.Context, op authority.Operator, channel string, version int64) (frost.Manifest, error) {
	versions, err := op.Versions(ctx)
	if err != nil {
		return frost.Manifest{}, err
	}
	for _, v := range versions.List {
		if v.Channel == channel && v.Version == version {
			return op.Manifest(ctx, v.BundleID)
		}
	}
	return frost.Manifest{}, fault.Usage.Errorf("channel %s has no version %d", channel, version).
		Hint("'ccpd versions' lists them")
}

func (r *Release) sign(
	ctx context.Context, op authority.Operator, trust frost.Trust, artifacts []frost.Artifact, o Options,
) error {
	var latest frost.Verified
	m, err := op.Latest(ctx, o.Channel)
	if err == nil {
		// This bundle is only compared with, so a retired key may have signed it, as happens after a restore.
		if latest, err = trust.VerifyStoredManifest(m); err != nil {
			return fault.Refused.Wrap(err)
		}
	} else if !refusedAs(err, frost.CodeNoBundle) {
		return err
	}
	versions, err := op.Versions(ctx)
	if err != nil {
		return err
	} else if versions.Floor > o.Now.AddDate(1, 0, 0).UnixMilli() {
		// The floor is the time of a restore. A server that gave a huge one could use up every version number.
		return fault.Refused.Errorf("the server's version floor %d is not one that a restore sets", versions.Floor).
			Hint("check this machine's clock, and the server")
	}
	content := Content{artifacts: artifacts, folder: r.folder}
	if r.Diff, err = Compare(ctx, op, Content{artifacts: latest.Artifacts()}, content); err != nil {
		return err
	}
	r.Bundle, r.note = latest, o.Note
	// Publishing again is also how an expiry is renewed or lifted, and how hosts
	// that are ahead of a restored server are reached.
	r.Unchanged = len(r.Changes) == 0 && latest.Version() > versions.Floor && m.Expires == 0 && o.Lifetime == 0
	if r.Unchanged {
		return nil
	}
	next := frost.Manifest{
		Authority: trust.Authority(), Channel: o.Channel, Version: max(latest.Version(), versions.Floor) + 1,
		Published: frost.At(o.Now), Artifacts: artifacts,
	}
	if o.Lifetime != 0 {
		next.Expires = frost.At(o.Now.Add(o.Lifetime))
	}
	if err := next.Sign(o.Key); err != nil {
		return fault.Usage.Wrap(err)
	}
	r.Bundle, err = trust.VerifyManifest(next)
	return err
}

func refusedAs(err error, code frost.ErrorCode) bool {
	refused, ok := errors.AsType[*frost.Error](err)
	return ok && refused.Code == code
}

// Publish uploads the content that the authority lacks, then the manifest.
// Until the manifest is in, hosts see the old version.
func (r *Release) Publish(ctx context.Context, op authority.Operator) error {
	if r.folder != nil {
		if err := r.upload(ctx, op); err != nil {
			return err
		}
	}
	return op.Publish(ctx, r.Bundle.Manifest(), r.note)
}

func (r *Release) upload(ctx context.Context, op authority.Operator) error {
	missing, err := op.MissingBlobs(ctx, r.Bundle.Artifacts())
	if err != nil || len(missing) == 0 {
		return err
	}
	for _, a := range missing {
		// otherwise the server could ask for any file in the folder
		if listed, _ := r.Bundle.Artifact(a.Path); listed != a {
			return fault.Refused.Errorf("the server asked for %q, which is not in the bundle", a.Path)
		}
	}
	frames, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		sent <- r.folder.writeFrames(w, missing)
		w.Close() // a stream that ends early is refused
	}()
	err = op.PutBlobs(ctx, missing, frames)
	frames.Close()
	if unread := <-sent; unread != nil && !errors.Is(unread, io.ErrClosedPipe) && !errors.Is(unread, io.EOF) {
		return fault.Failed.Wrap(unread).Hint("nothing was published; run the command again")
	}
	if errors.Is(err, frost.ErrMismatch) || refusedAs(err, frost.CodeWrongContent) ||
		errors.Is(err, io.ErrUnexpectedEOF) && fault.CodeOf(err) != fault.Unreachable {
		return fault.Failed.Errorf("a file changed while it was being published: %w", err).
			Hint("nothing was published; run the command again")
	}
	return err
}

func (f *Folder) writeFrames(w io.Writer, artifacts []frost.Artifact) error {
	out := bufio.NewWriterSize(w, bufferBytes)
	for _, a := range artifacts {
		if _, err := out.Write(frost.AppendBlobHeader(nil, a.SHA256, a.Size)); err != nil {
			return err
		}
		file, err := f.root.Open(a.Path)
		if err != nil {
			return err
		}
		_, err = io.CopyN(out, file, a.Size)
		if err := errors.Join(err, file.Close()); err != nil {
			return errors.Join(out.Flush(), err) // flushed, so that the reader's error names this file
		}
	}
	return out.Flush()
}

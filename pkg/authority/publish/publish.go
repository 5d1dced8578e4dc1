// Package publish turns a folder into the next version of a bundle. It runs on
// the admin's side: the publisher key signs here and goes nowhere.
package publish

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"ccp/pkg/authority"
	"ccp/pkg/fault"
	"ccp/pkg/frost"
)

// A Change is one file that differs from the channel's latest version.
type Change struct {
	Action string     `json:"action"` // added, changed or removed
	Path   string     `json:"path"`
	Kind   frost.Kind `json:"kind"`
}

// Options say where and how to publish.
type Options struct {
	Channel  string
	Lifetime time.Duration // until the bundle expires; 0 for never
	Key      *frost.PrivateKey
	Now      time.Time
}

// A Release is a signed manifest that is ready to publish.
type Release struct {
	// Bundle is the next version, or the latest one when Unchanged.
	Bundle    frost.Verified
	Changes   []Change
	Unchanged bool

	folder *Folder
}

// Prepare compares a folder with the channel's latest bundle and signs the next
// version. It changes nothing.
func Prepare(ctx context.Context, op authority.Operator, folder *Folder, o Options) (*Release, error) {
	chain, err := op.Trust(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := chain.SelfVerify()
	if err != nil {
		return nil, fault.Refused.Wrap(err)
	}
	if want := trust.Root().PublisherKey; want != o.Key.Public() {
		return nil, fault.Refused.Errorf("the key is %s, and this authority's publisher key is %s", o.Key.ID(), want.ID()).
			Hint("name the file that 'ccpd init' wrote with --key")
	}
	var latest frost.Verified
	m, err := op.Latest(ctx, o.Channel)
	if err == nil {
		if latest, err = trust.VerifyStoredManifest(m); err != nil {
			return nil, fault.Refused.Wrap(err)
		}
	} else if refused, ok := errors.AsType[*frost.Error](err); !ok || refused.Code != frost.CodeNoBundle {
		return nil, err
	}

	r := &Release{Bundle: latest, Changes: diff(latest, folder.Artifacts), folder: folder}
	// Publishing again is also how an expiry is renewed or lifted.
	if r.Unchanged = len(r.Changes) == 0 && m.KeyID == o.Key.ID() && m.Expires == 0 && o.Lifetime == 0; r.Unchanged {
		return r, nil
	}
	next := frost.Manifest{
		Authority: trust.Authority(), Channel: o.Channel, Version: latest.Version() + 1,
		Published: frost.At(o.Now), Artifacts: folder.Artifacts,
	}
	if o.Lifetime != 0 {
		next.Expires = frost.At(o.Now.Add(o.Lifetime))
	}
	if err := next.Sign(o.Key); err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	r.Bundle, err = trust.VerifyManifest(next)
	return r, err
}

func diff(old frost.Verified, artifacts []frost.Artifact) []Change {
	changes := []Change{}
	for _, a := range artifacts {
		if before, ok := old.Artifact(a.Path); !ok {
			changes = append(changes, Change{"added", a.Path, a.Kind})
		} else if before != a {
			changes = append(changes, Change{"changed", a.Path, a.Kind})
		}
	}
	for _, a := range old.Artifacts() {
		if _, kept := slices.BinarySearchFunc(artifacts, a, byPath); !kept {
			changes = append(changes, Change{"removed", a.Path, a.Kind})
		}
	}
	return changes
}

// Publish uploads the content that the authority lacks, then the manifest.
// Until the manifest is in, hosts see the old version.
func (r *Release) Publish(ctx context.Context, op authority.Operator) error {
	missing, err := op.MissingBlobs(ctx, r.Bundle.Artifacts())
	if err != nil {
		return err
	}
	frames, w := io.Pipe()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		w.CloseWithError(r.folder.writeFrames(w, missing))
	}()
	err = op.PutBlobs(ctx, missing, frames)
	frames.Close()
	<-sent
	if errors.Is(err, frost.ErrMismatch) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Failed.Errorf("a file changed while it was being published: %w", err).Hint("nothing was published; run the command again")
	} else if err != nil {
		return err
	}
	return op.Publish(ctx, r.Bundle.Manifest())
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

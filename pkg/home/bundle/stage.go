package bundle

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// stage returns a batch with the given artifacts under its root folder, each
// hashed as it was written. It fetches only content that is not on disk, once.
func (in *install) stage(ctx context.Context, artifacts []frost.Artifact) (_ *safefile.Batch, err error) {
	batch, err := safefile.NewBatch(in.store.versions())
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			batch.Discard()
		}
	}()
	if err := batch.Mkdir(rootName); err != nil {
		return nil, err
	}
	local := make(map[frost.Digest]string, len(in.found))
	for _, o := range in.found {
		local[o.SHA256] = o.Path
	}
	fetch := make([]frost.Artifact, 0, len(artifacts))
	fetching := make(map[frost.Digest]string, len(artifacts))
	var duplicates []frost.Artifact
	for _, a := range artifacts {
		// A file that changed since it was observed fails here, and is fetched.
		if path, ok := local[a.SHA256]; ok && addCopy(ctx, batch, a, in.old.Root, path) == nil {
			continue
		}
		if _, ok := fetching[a.SHA256]; ok {
			duplicates = append(duplicates, a)
			continue
		}
		fetch, fetching[a.SHA256] = append(fetch, a), a.Path
	}
	progress := &meter{report: in.Progress}
	for _, a := range fetch {
		progress.total += frost.BlobHeaderBytes + a.Size
	}
	for chunk := range slices.Chunk(fetch, frost.MaxBatch) {
		if err := in.download(ctx, batch, chunk, progress); err != nil {
			return nil, err
		}
	}
	for _, a := range duplicates {
		if err := addCopy(ctx, batch, a, filepath.Join(batch.Dir(), rootName), fetching[a.SHA256]); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

func add(batch *safefile.Batch, a frost.Artifact, fill func(io.Writer) error) error {
	return batch.Add(rootName+"/"+a.Path, fs.FileMode(a.Mode), fill)
}

func addCopy(ctx context.Context, batch *safefile.Batch, a frost.Artifact, root, path string) error {
	return add(batch, a, func(w io.Writer) error {
		_, err := copyChecked(ctx, w, filepath.Join(root, filepath.FromSlash(path)), a)
		return err
	})
}

// A meter counts the bytes of a download.
type meter struct {
	done, total int64
	report      func(done, total int64)
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	if m.report != nil {
		m.report(min(m.done, m.total), m.total)
	}
	return len(p), nil
}

func (in *install) download(
	ctx context.Context, batch *safefile.Batch, artifacts []frost.Artifact, progress *meter,
) error {
	digests := make([]frost.Digest, len(artifacts))
	for i := range artifacts {
		digests[i] = artifacts[i].SHA256
	}
	stream, err := in.Fetch(ctx, digests)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	blobs := frost.NewBlobReader(io.TeeReader(stream, progress))
	for _, a := range artifacts {
		switch err := add(batch, a, func(w io.Writer) error { return blobs.Next(w, a) }); {
		case errors.Is(err, frost.ErrMismatch):
			return fault.Refused.Errorf("the server's files are not those of the signed manifest: %w", err).
				Hint("nothing was changed; tell the server's operator")
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fault.Unreachable.Errorf("the download was cut short: %w", err).
				Hint("nothing was changed; run 'ccp pull' again")
		case err != nil:
			return err
		}
		in.change.Fetched++
	}
	return nil
}

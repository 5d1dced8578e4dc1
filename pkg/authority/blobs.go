package authority

import (
	"bytes"
	"context"
	"io"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// CopyBlob writes a file's content to w, in constant memory.
func (s *Service) CopyBlob(ctx context.Context, w io.Writer, digest frost.Digest) error {
	return s.store.CopyBlob(ctx, w, digest)
}

// FrameSizes returns the size of each blob, and the length of all their frames.
func (s *Service) FrameSizes(
	ctx context.Context, digests []frost.Digest, limit int,
) (sizes []int64, total int64, err error) {
	if len(digests) > limit {
		return nil, 0, frost.CodeTooLarge.Errorf("ask for at most %d blobs at a time", limit)
	}
	if sizes, err = s.store.BlobSizes(ctx, digests); err != nil {
		return nil, 0, err
	}
	for i, size := range sizes {
		if size == store.Absent {
			return nil, 0, frost.CodeNotFound.Errorf("there is no blob %s", digests[i])
		}
		total += frost.BlobHeaderBytes + size
	}
	return sizes, total, nil
}

// CopyFrames writes the frames that [Service.FrameSizes] measured to w.
func (s *Service) CopyFrames(ctx context.Context, w io.Writer, digests []frost.Digest, sizes []int64) error {
	return s.store.CopyFrames(ctx, w, digests, sizes)
}

// BlobChunk returns the part of the frames of digests that starts at offset.
func (s *Service) BlobChunk(ctx context.Context, digests []frost.Digest, offset int64) (*frost.BlobChunk, error) {
	sizes, total, err := s.FrameSizes(ctx, digests, frost.MaxChunkDigests)
	if err != nil {
		return nil, err
	}
	if offset < 0 || offset >= total {
		return nil, frost.CodeBadRequest.Errorf("the offset must be from 0 to %d", total-1)
	}
	end := min(total, offset+frost.ChunkBytes)
	data := bytes.NewBuffer(make([]byte, 0, end-offset))
	var at int64
	// next steps over size bytes of the stream, and returns the range of them to send.
	next := func(size int64) (from, to int64) {
		from, to = min(max(offset-at, 0), size), min(max(end-at, 0), size)
		at += size
		return from, to
	}
	for i, digest := range digests {
		from, to := next(frost.BlobHeaderBytes)
		data.Write(frost.AppendBlobHeader(nil, digest, sizes[i])[from:to])
		if from, to := next(sizes[i]); from < to {
			if err := s.store.CopyBlobRange(ctx, data, digest, from, to); err != nil {
				return nil, err
			}
		}
	}
	return &frost.BlobChunk{Data: data.Bytes(), More: end < total}, nil
}

// MissingBlobs returns one artifact for each content that is not stored yet.
func (s *Service) MissingBlobs(ctx context.Context, artifacts []frost.Artifact) ([]frost.Artifact, error) {
	digests := make([]frost.Digest, len(artifacts))
	for i, a := range artifacts {
		digests[i] = a.SHA256
	}
	stored, err := s.store.BlobSizes(ctx, digests)
	if err != nil {
		return nil, err
	}
	var missing []frost.Artifact
	sizes := make(map[frost.Digest]int64, len(artifacts))
	for i, a := range artifacts {
		size, seen := sizes[a.SHA256]
		if !seen {
			size = stored[i]
			if size == store.Absent {
				missing, size = append(missing, a), a.Size
			}
			sizes[a.SHA256] = size
		}
		if size != a.Size {
			return nil, frost.CodeBadRequest.Errorf("%q is listed with %d bytes, and its content has %d", a.Path,
				a.Size, size)
		}
	}
	return missing, nil
}

// PutBlobs stores the content of each artifact, read in order from frames.
func (s *Service) PutBlobs(ctx context.Context, artifacts []frost.Artifact, frames io.Reader) error {
	return s.store.PutBlobs(ctx, artifacts, frames)
}

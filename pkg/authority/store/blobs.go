package store

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"ccp/pkg/frost"
)

const (
	chunkBytes = 256 << 10
	// An upload commits this often, which bounds its memory and how long it
	// keeps attestations waiting.
	flushBytes = 4 << 20
	flushRows  = 2000
	// No upload of one blob lasts this long, so older chunks that no blob
	// names were left by one that failed.
	abandonedAfter = 24 * time.Hour
)

// Absent is the size of a blob that is not stored.
const Absent = -1

// BlobSizes returns the size of each blob, or [Absent].
func (s *Store) BlobSizes(ctx context.Context, digests []frost.Digest) ([]int64, error) {
	sizes, reads := make([]int64, len(digests)), make([]*statement, len(digests))
	for i := range digests {
		sizes[i] = Absent
		reads[i] = &statement{
			query: `SELECT size FROM blobs WHERE digest = $1`, args: []any{digests[i][:]}, into: []any{&sizes[i]},
		}
	}
	for some := range slices.Chunk(reads, flushRows) {
		if err := s.readAll(ctx, some); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// CopyBlob writes a blob to w in constant memory. It holds no connection while
// it waits for w.
func (s *Store) CopyBlob(ctx context.Context, w io.Writer, digest frost.Digest) error {
	return s.CopyBlobRange(ctx, w, digest, 0, math.MaxInt64)
}

// CopyFrames writes the frame of each blob to w, given the sizes that
// [Store.BlobSizes] returned. Small blobs, which are most, are read many at a time.
func (s *Store) CopyFrames(ctx context.Context, w io.Writer, digests []frost.Digest, sizes []int64) error {
	for len(digests) > 0 {
		n := 0
		for held := int64(0); n < len(digests) && held < chunkBytes; n++ {
			held += sizes[n]
		}
		heads, reads := make([][]byte, n), make([]*statement, n)
		for i := range reads {
			reads[i] = &statement{
				query: `SELECT head FROM blobs WHERE digest = $1`, args: []any{digests[i][:]}, into: []any{&heads[i]},
			}
		}
		if err := s.readAll(ctx, reads); err != nil {
			return err
		}
		for i, head := range heads {
			_, err := w.Write(frost.AppendBlobHeader(nil, digests[i], sizes[i]))
			if err == nil {
				_, err = w.Write(head)
			}
			if err == nil && int64(len(head)) < sizes[i] {
				err = s.CopyBlobRange(ctx, w, digests[i], int64(len(head)), sizes[i])
			}
			if err != nil {
				return err
			}
		}
		digests, sizes = digests[n:], sizes[n:]
	}
	return nil
}

// CopyBlobRange is [Store.CopyBlob] for the bytes from one offset up to another.
func (s *Store) CopyBlobRange(ctx context.Context, w io.Writer, digest frost.Digest, from, to int64) error {
	var size, start int64
	var upload, chunk []byte
	if err := s.read.row(ctx, `SELECT size, upload, head FROM blobs WHERE digest = $1`, digest[:]).
		Scan(&size, &upload, &chunk); err != nil {
		return err
	}
	for to = min(to, size); from < to; {
		if from >= start+int64(len(chunk)) {
			err := s.read.row(ctx, `SELECT start, data FROM blob_chunks WHERE upload = $1 AND start <= $2
				ORDER BY start DESC LIMIT 1`, upload, from).Scan(&start, &chunk)
			if err == nil && from >= start+int64(len(chunk)) {
				err = ErrNotFound
			}
			if err != nil {
				return fmt.Errorf("blob %s at byte %d: %w", digest, from, err)
			}
		}
		n, err := w.Write(chunk[from-start : min(to-start, int64(len(chunk)))])
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

// PutBlobs stores the content of each artifact, read in order from a stream of
// frames. A blob becomes visible only once all of it matched its digest.
func (s *Store) PutBlobs(ctx context.Context, artifacts []frost.Artifact, frames io.Reader) error {
	u := &uploader{ctx: ctx, store: s}
	u.pending = append(u.pending, &statement{
		query: `DELETE FROM blob_chunks WHERE upload < $1 AND upload NOT IN (SELECT upload FROM blobs
			WHERE upload IS NOT NULL)`,
		args: []any{uploadID(time.Now().Add(-abandonedAfter))},
	})
	r := frost.NewBlobReader(frames)
	for _, a := range artifacts {
		u.head, u.upload, u.written = nil, nil, 0
		if err := r.Next(u, a); err != nil {
			return errors.Join(err, u.discard())
		}
		var upload any // NULL for a blob of one chunk
		if u.upload != nil {
			upload = u.upload
		}
		if err := u.add(len(u.head), `INSERT INTO blobs (digest, size, upload, head) VALUES ($1, $2, $3, $4)
			ON CONFLICT DO NOTHING`,
			a.SHA256[:], a.Size, upload, u.head); err != nil {
			return err
		}
	}
	return u.flush()
}

// uploadID returns a unique id that sorts by the time it was made.
func uploadID(now time.Time) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(now.Unix())), rand.Text()[:16]...)
}

// An uploader cuts the blob being written to it into chunks, and commits rows
// in batches.
type uploader struct {
	ctx   context.Context
	store *Store

	head    []byte
	upload  []byte
	written int64

	pending      []*statement
	pendingBytes int
}

func (u *uploader) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		chunk := append([]byte(nil), rest[:min(len(rest), chunkBytes)]...)
		if u.written == 0 {
			u.head = chunk
		} else {
			if u.upload == nil {
				u.upload = uploadID(time.Now())
			}
			if err := u.add(len(chunk), `INSERT INTO blob_chunks (upload, start, data) VALUES ($1, $2, $3)`, u.upload,
				u.written, chunk); err != nil {
				return 0, err
			}
		}
		u.written += int64(len(chunk))
		rest = rest[len(chunk):]
	}
	return len(p), nil
}

func (u *uploader) add(bytes int, query string, args ...any) error {
	u.pending = append(u.pending, &statement{query: query, args: args})
	u.pendingBytes += bytes
	if u.pendingBytes < flushBytes && len(u.pending) < flushRows {
		return nil
	}
	return u.flush()
}

func (u *uploader) flush() error {
	pending := u.pending
	u.pending, u.pendingBytes = nil, 0
	return u.store.update(u.ctx, func(t tx) error { return t.execAll(u.ctx, pending) })
}

// discard removes the chunks of the blob in progress.
func (u *uploader) discard() error {
	if u.upload == nil {
		return nil
	}
	return u.store.update(context.WithoutCancel(u.ctx), func(t tx) error {
		_, err := t.exec(`DELETE FROM blob_chunks WHERE upload = $1`, u.upload)
		return err
	})
}

package frost

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
)

// MaxBatch is the most digests in one [BlobsRequest].
const MaxBatch = 10_000

// ContentTypeBlobs is the media type of the reply of [PathBlobs].
const ContentTypeBlobs = "application/vnd.ccp.blobs.v1"

// A BlobsRequest asks for blobs in one stream. The reply has one frame for
// each digest, in order: the 32-byte digest, the size as 8 bytes big-endian,
// and the content.
type BlobsRequest struct {
	Digests []Digest `json:"digests"`
}

// BlobHeaderBytes is the length of a frame before its content.
const BlobHeaderBytes = sha256.Size + 8

// AppendBlobHeader appends the start of a frame to b.
func AppendBlobHeader(b []byte, digest Digest, size int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, digest[:]...), uint64(size))
}

// A BlobReader reads the reply of [PathBlobs] in constant memory, checking
// each blob against the signed manifest.
type BlobReader struct {
	r    *bufio.Reader
	hash hash.Hash
}

const blobBufferBytes = 256 << 10

// NewBlobReader returns a reader of the frames in r.
func NewBlobReader(r io.Reader) *BlobReader {
	return &BlobReader{bufio.NewReaderSize(r, blobBufferBytes), sha256.New()}
}

// Next copies the next blob to dst. It never reads more than want.Size bytes
// of content. A blob other than want is [ErrMismatch], and a stream that ends
// early is io.ErrUnexpectedEOF. After any error, discard what dst received.
func (b *BlobReader) Next(dst io.Writer, want Artifact) error {
	header, err := b.take(BlobHeaderBytes, want)
	if err != nil {
		return err
	}
	digest, size := Digest(header[:sha256.Size]), binary.BigEndian.Uint64(header[sha256.Size:])
	if digest != want.SHA256 || size != uint64(want.Size) {
		return fmt.Errorf("%w: %q should be blob %s of %d bytes, and the server sent blob %s of %d bytes",
			ErrMismatch, want.Path, want.SHA256.Short(), want.Size, digest.Short(), size)
	}
	b.hash.Reset()
	for left := want.Size; left > 0; {
		chunk, err := b.take(int(min(left, blobBufferBytes)), want)
		if err != nil {
			return err
		}
		b.hash.Write(chunk)
		if _, err := dst.Write(chunk); err != nil {
			return err
		}
		left -= int64(len(chunk))
	}
	if got := Digest(b.hash.Sum(digest[:0])); got != want.SHA256 {
		return fmt.Errorf("%w: %q should have digest %s, and the bytes sent have %s", ErrMismatch, want.Path,
			want.SHA256.Short(), got.Short())
	}
	return nil
}

// take returns the next n bytes without copying them. They last until the
// next call.
func (b *BlobReader) take(n int, want Artifact) ([]byte, error) {
	chunk, err := b.r.Peek(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("reading %q: %w", want.Path, err)
	}
	_, err = b.r.Discard(n)
	return chunk, err
}

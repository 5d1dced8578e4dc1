package store

import (
	"bytes"
	"slices"
	"testing"

	"ccp/pkg/frost"
)

func TestFramesComeBackAsTheyWentIn(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		var sent []byte
		var artifacts []frost.Artifact
		var digests []frost.Digest
		for i, size := range []int{0, 1, 4000, chunkBytes, 7, 3*chunkBytes + 1, 9} {
			content := bytes.Repeat([]byte{byte(i), 1, 2}, size)[:size]
			a := frost.Artifact{Path: "docs/a", Size: int64(size), SHA256: frost.Sum(content)}
			sent = append(frost.AppendBlobHeader(sent, a.SHA256, a.Size), content...)
			artifacts, digests = append(artifacts, a), append(digests, a.SHA256)
		}
		must(t, s.PutBlobs(t.Context(), artifacts, bytes.NewReader(sent)))
		sizes, err := s.BlobSizes(t.Context(), append(slices.Clone(digests), frost.Digest{1}))
		if must(t, err); sizes[len(digests)] != Absent {
			t.Errorf("the sizes are %v", sizes)
		}
		var got bytes.Buffer
		if must(t, s.CopyFrames(t.Context(), &got, digests, sizes)); !bytes.Equal(got.Bytes(), sent) {
			t.Errorf("sent %d bytes, and got %d others", len(sent), got.Len())
		}
	})
}

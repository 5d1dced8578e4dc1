package frost

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func checkPaths(paths ...string) error {
	slices.Sort(paths)
	var artifacts []Artifact
	for _, p := range paths {
		artifacts = append(artifacts, file(p, ""))
	}
	return CheckArtifacts(artifacts)
}

func TestBundlePaths(t *testing.T) {
	must(t, checkPaths("servers.toml", "policies/a.toml", "hooks/a", "hooks/lib/a", "hooks/a.b", "skills/a/SKILL.md",
		"skills/a-b/.x",
		"docs/a b.md", "docs/console.md", "docs/com10", "docs/日本語.md", "docs/می\u200cخواهم", "docs/..a"))
	for _, bad := range [][]string{
		{""}, {"/docs/a"}, {"docs/../a"}, {"docs/./a"}, {"docs//a"}, {"docs/a/"}, {`docs/a\b`}, {"docs/C:a"},
		{"docs/a?"},
		{"docs/a\x00"}, {"docs/a\n"}, {"docs/a\x7f"}, {"docs/a\u009b"}, {"docs/a\u202e"}, {"docs/\xff"}, {"docs/a."},
		{"docs/a /b"},
		{"docs/NUL"}, {"docs/con.txt"}, {"docs/aux .x/a"}, {"docs/Lpt1.md"}, {"docs/COM²"}, {"docs/conout$"},
		{"docs/" + strings.Repeat("a", 256)}, {"docs" + strings.Repeat("/a", 600)},
		{"README.md"}, {"hooks"}, {"Hooks/a"}, {"policies/a.txt"}, {"policies/a/b.toml"}, {"skills/a.md"},
		{"docs/.git/config"}, {"hooks/.DS_Store"},
		{"docs/a", "docs/a"}, {"docs/a", "docs/A"}, {"docs/a/x", "docs/A/y"}, {"docs/a", "docs/a.b", "docs/a/b"},
		{"docs/A", "docs/a/b"},
		{"docs/\u00e9", "docs/e\u0301"}, {"docs/É", "docs/é"}, {"docs/k", "docs/\u212a"}, {"docs/ß", "docs/SS"},
		{"docs/ab", "docs/a\u200db"},
	} {
		wantError(t, fmt.Sprintf("%q", bad), checkPaths(bad...), ErrInvalid)
	}
	wantError(t, "unsorted", CheckArtifacts([]Artifact{file("docs/b", ""), file("docs/a", "")}), ErrInvalid)
}

func TestBundleModesAndSizes(t *testing.T) {
	for _, mode := range []Mode{0, 0o4755, 0o2755, 0o1755, 0o777, 0o664, 0o244} {
		wantError(t, mode.String(), Artifact{Path: "hooks/a", Kind: KindHook, Mode: mode}.Check(), ErrInvalid)
	}
	wantError(t, "skill", Artifact{Path: "skills/a/b", Kind: KindSkill, Mode: 0o645}.Check(), ErrInvalid)
	for _, size := range []int64{-1, MaxBlobBytes + 1} {
		wantError(t, "size", Artifact{Path: "docs/a", Kind: KindDoc, Mode: ModePlain, Size: size}.Check(), ErrInvalid)
	}
	big := manyFiles(MaxBundleBytes/MaxBlobBytes + 1)
	for i := range big {
		big[i].Size = MaxBlobBytes
	}
	must(t, CheckArtifacts(big[1:]))
	wantError(t, "total size", CheckArtifacts(big), ErrInvalid)
}

func manyFiles(n int) []Artifact {
	artifacts := make([]Artifact, n)
	for i := range artifacts {
		artifacts[i] = file(fmt.Sprintf("skills/skill-%04d/file-%02d.md", i/100, i%100), fmt.Sprint(i))
	}
	return artifacts
}

func TestLargestBundleFits(t *testing.T) {
	s := newSample(t)
	s.manifest.Artifacts = manyFiles(MaxArtifacts + 1)
	wantError(t, "one too many", s.manifest.Sign(s.signing), ErrInvalid)
	s.manifest.Artifacts = s.manifest.Artifacts[1:]
	must(t, s.manifest.Sign(s.signing))
	data, err := json.Marshal(s.manifest)
	must(t, err)
	if len(data) > MaxManifestBytes {
		t.Errorf("the manifest takes %d bytes", len(data))
	}
	var m Manifest
	must(t, Decode(data, &m))
	_, err = s.trust.VerifyManifest(m)
	must(t, err)
}

func FuzzBundlePath(f *testing.F) {
	f.Add("docs/a", "docs/A")
	f.Add("skills/é/b", "hooks/../x")
	f.Fuzz(func(t *testing.T, a, b string) {
		if checkPaths(a, b) != nil {
			return
		}
		if !fs.ValidPath(a) || !filepath.IsLocal(a) || strings.EqualFold(a, b) || strings.HasPrefix(a, b+"/") {
			t.Fatalf("accepted %q with %q", a, b)
		}
	})
}

func TestBlobReader(t *testing.T) {
	contents := []string{"small", "", strings.Repeat("large", blobBufferBytes/2)}
	var stream []byte
	for _, c := range contents {
		stream = append(AppendBlobHeader(stream, Sum([]byte(c)), int64(len(c))), c...)
	}
	read := func(stream []byte) error {
		r := NewBlobReader(iotest.HalfReader(bytes.NewReader(stream)))
		for _, c := range contents {
			var got strings.Builder
			if err := r.Next(&got, file("docs/a", c)); err != nil {
				return err
			}
			if got.String() != c {
				t.Errorf("got %d other bytes", got.Len())
			}
		}
		return nil
	}
	must(t, read(stream))
	for _, at := range []int{0, 35, BlobHeaderBytes, BlobHeaderBytes + 5, len(stream) - 1} {
		wantError(t, "cut", read(stream[:at]), io.ErrUnexpectedEOF)
		flipped := slices.Clone(stream)
		flipped[at] ^= 1
		wantError(t, "flipped", read(flipped), ErrMismatch)
	}
}

func FuzzBlobReader(f *testing.F) {
	want := file("docs/a", "content")
	f.Add(append(AppendBlobHeader(nil, want.SHA256, want.Size), "content"...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var got strings.Builder
		err := NewBlobReader(bytes.NewReader(stream)).Next(&got, want)
		if int64(got.Len()) > want.Size || err == nil && got.String() != "content" {
			t.Fatalf("got %q, %v", got.String(), err)
		}
	})
}

func BenchmarkManifest10000(b *testing.B) {
	s := newSample(b)
	s.manifest.Artifacts = manyFiles(10_000)
	must(b, s.manifest.Sign(s.signing))
	data, err := json.Marshal(s.manifest)
	must(b, err)
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(b, Decode(data, new(Manifest)))
		}
	})
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			_, err := s.trust.VerifyManifest(s.manifest)
			must(b, err)
		}
	})
}

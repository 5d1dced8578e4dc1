// Package bundle keeps a host's governance bundles under CCP_HOME. It opens no
// connection.
//
//	bundle.json           the record: active folder, and each channel's floor
//	bundles/V-RANDOM/     one version: manifest.json as received, index.json, root/,
//	                      and work/, the copy of root/ in which hooks run
//	history/              repairs that no attestation has reported yet
//	aside/                files that a pull took out of a bundle root
//	forks/                both manifests, when one version came with two contents
//
// Writers hold [Store.Lock]. Readers take no lock: a version becomes active by
// one rename of the record, and the folder that it replaces is kept for a while.
package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
)

// format is the version of the record, the index and the history files.
const format = 1

// The names inside a version's folder.
const (
	manifestName = "manifest.json"
	indexName    = "index.json"
	rootName     = "root"
)

// ErrNone means that no bundle has been installed.
var ErrNone = errors.New("no bundle is installed")

// A Store is the bundles of one CCP_HOME.
type Store struct{ home string }

// In returns the store in the folder home. It touches nothing.
func In(home string) Store { return Store{home} }

func (s Store) recordPath() string { return home.BundleRecord.In(s.home) }
func (s Store) lockPath() string   { return home.BundleLock.In(s.home) }
func (s Store) historyDir() string { return home.RepairHistory.In(s.home) }
func (s Store) forksDir() string   { return home.Forks.In(s.home) }

func (s Store) versions(below ...string) string {
	return home.Bundles.In(s.home, below...)
}

// Watched returns the file that is replaced whenever another bundle becomes active.
func (s Store) Watched() string { return s.recordPath() }

// Lock keeps other writers out until unlock is called.
func (s Store) Lock(ctx context.Context) (unlock func(), err error) {
	return safefile.Lock(ctx, s.lockPath())
}

// A floor is the newest bundle accepted on a channel.
type floor struct {
	Version int64        `json:"version"`
	ID      frost.Digest `json:"id"`
}

// A record says which bundle is active, which is the floor of Channel. Writing it
// is the one step that makes another bundle active.
type record struct {
	Folder  string                `json:"folder"`
	Channel string                `json:"channel"`
	Index   frost.Digest          `json:"index"`
	Floors  map[string]floor      `json:"floors"`
	Retired map[string]frost.Time `json:"retired,omitempty"` // when each folder stopped being active
}

func (s Store) record() (record, error) {
	var r record
	if err := safefile.LoadState(s.recordPath(), format, &r); err != nil {
		return record{}, err
	}
	_, sound := r.Floors[r.Channel]
	for _, f := range r.Floors {
		sound = sound && f.Version > 0 && !f.ID.IsZero()
	}
	if !sound || folderVersion(r.Folder) == 0 || r.Index.IsZero() {
		return record{}, fmt.Errorf("%s %w", s.recordPath(), safefile.ErrCorrupt)
	}
	return r, nil
}

// An Active is the bundle that was in force when [Store.Active] read the record.
// Its files stay in place for at least ten minutes after a pull replaces it.
type Active struct {
	Channel string
	Version int64
	ID      frost.Digest
	Root    string // holds the artifacts under their bundle paths

	dir   string
	index frost.Digest
}

// Active reads the record, and nothing else. It fails with [ErrNone] or
// safefile.ErrCorrupt.
func (s Store) Active() (Active, error) {
	r, err := s.record()
	if errors.Is(err, fs.ErrNotExist) {
		// Deleting one file must not switch the rules off.
		if names, _ := s.folders(); len(names) > 0 {
			return Active{}, damaged(s.recordPath(), errors.New("it is missing"))
		}
		return Active{}, ErrNone
	} else if err != nil {
		return Active{}, needsPull(err)
	}
	return s.active(r), nil
}

func (s Store) active(r record) Active {
	f, dir := r.Floors[r.Channel], s.versions(r.Folder)
	return Active{r.Channel, f.Version, f.ID, filepath.Join(dir, rootName), dir, r.Index}
}

func needsPull(err error) error {
	if errors.Is(err, safefile.ErrCorrupt) {
		return fault.Failed.Wrap(err).Hint("run 'ccp pull' to repair it")
	}
	return err
}

func damaged(path string, cause error) error {
	return needsPull(fmt.Errorf("%s %w: %w", path, safefile.ErrCorrupt, cause))
}

// Manifest verifies the kept manifest again, and checks that the record and the
// index agree with it. Any fault is safefile.ErrCorrupt.
func (a Active) Manifest(trust frost.Trust) (frost.Verified, error) {
	v, err := verifyKept(a.dir, trust)
	if err != nil {
		return frost.Verified{}, err
	}
	return v, a.agrees(v)
}

func (a Active) agrees(v frost.Verified) error {
	index, err := indexOf(v)
	if err != nil {
		return err
	}
	if v.ID() != a.ID || v.Version() != a.Version || v.Channel() != a.Channel || frost.Sum(index) != a.index {
		return damaged(filepath.Join(a.dir, manifestName), errors.New("it is not the manifest that the record names"))
	}
	_, err = a.readIndex()
	return err
}

func decodeKept(dir string) (frost.Manifest, error) {
	var m frost.Manifest
	var items int
	raw, err := readFile(dir, manifestName)
	if err == nil {
		items, _, err = frost.Measure(raw)
	}
	if err == nil {
		m.Artifacts = make([]frost.Artifact, 0, items+1)
		// The signature covers the decoded fields, so any parser will do.
		err = rawjson.Unmarshal(raw, &m)
	}
	return m, err
}

func verifyKept(dir string, trust frost.Trust) (v frost.Verified, err error) {
	m, err := decodeKept(dir)
	if err == nil {
		v, err = trust.VerifyStoredManifest(m)
	}
	if err != nil {
		return v, damaged(filepath.Join(dir, manifestName), err)
	}
	return v, nil
}

type index struct {
	Format    int              `json:"format"`
	Artifacts []frost.Artifact `json:"artifacts"`
}

func indexOf(v frost.Verified) ([]byte, error) {
	x := index{Format: format}
	for _, a := range v.Artifacts() {
		if a.Kind == frost.KindHook || a.Kind == frost.KindPolicy {
			x.Artifacts = append(x.Artifacts, a)
		}
	}
	return json.Marshal(x)
}

func (a Active) readIndex() ([]byte, error) {
	raw, err := readFile(a.dir, indexName)
	if err == nil && frost.Sum(raw) != a.index {
		err = errors.New("it is not the index that the record names")
	}
	if err != nil {
		return nil, damaged(filepath.Join(a.dir, indexName), err)
	}
	return raw, nil
}

// Index returns the hooks and policies alone, sorted by path, at a cost that does
// not grow with the rest of the bundle. The record has its digest, and
// [Active.Manifest] checks the record against the signature.
func (a Active) Index() ([]frost.Artifact, error) {
	raw, err := a.readIndex()
	if err != nil {
		return nil, err
	}
	var x index
	if err := json.Unmarshal(raw, &x); err != nil {
		return nil, damaged(filepath.Join(a.dir, indexName), err)
	}
	return x.Artifacts, nil
}

// Copy writes the installed file of an artifact to w, and fails with
// safefile.ErrCorrupt unless its content and mode are the artifact's. After an
// error, discard what w received.
func (a Active) Copy(ctx context.Context, w io.Writer, want frost.Artifact) error {
	path := filepath.Join(a.Root, filepath.FromSlash(want.Path))
	mode, err := copyChecked(ctx, w, path, want)
	if err == nil && HasModes && mode != want.Mode {
		err = fmt.Errorf("it has mode %s, not %s", mode, want.Mode)
	}
	if err != nil {
		return damaged(path, err)
	}
	return nil
}

var errChanged = errors.New("its content is not the bundle's")

// copyChecked copies the file at path to w if it has want's content.
func copyChecked(ctx context.Context, w io.Writer, path string, want frost.Artifact) (frost.Mode, error) {
	f, err := openRegular(path)
	if err != nil {
		return 0, err
	}
	defer f.close()
	if f.size != want.Size {
		return 0, errChanged
	}
	sum, err := f.copyTo(ctx, w)
	if err == nil && sum != want.SHA256 {
		err = errChanged
	}
	return f.mode, err
}

// readFile reads a regular file that is no larger than a manifest may be.
func readFile(dir, name string) ([]byte, error) {
	const limit = frost.MaxManifestBytes
	f, err := openRegular(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	defer f.close()
	if f.size > limit {
		return nil, fmt.Errorf("it is larger than %d bytes", limit)
	}
	buf := bytes.NewBuffer(make([]byte, 0, f.size+bytes.MinRead))
	_, err = buf.ReadFrom(io.LimitReader(f, limit))
	return buf.Bytes(), err
}

// folderVersion returns the version in a folder's name, or 0 if the store did
// not choose that name.
func folderVersion(name string) (version int64) {
	if _, err := fmt.Sscanf(name, "%d-", &version); err != nil || strings.ContainsAny(name, `/\`) {
		return 0
	}
	return max(version, 0)
}

// folders lists the version folders.
func (s Store) folders() ([]string, error) {
	entries, err := os.ReadDir(s.versions())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		if e.IsDir() && folderVersion(e.Name()) > 0 {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"ccp/pkg/base/processors"
	"ccp/pkg/frost"
)

// HasModes reports whether files on this system have modes to compare.
const HasModes = runtime.GOOS != "windows"

const (
	filesPerTask = 64
	// Up to this many files and bytes, waking a second processor costs more than it saves.
	fewFiles, fewBytes = 256, 4 << 20
)

var errWrongType = errors.New("is a link, or not the type of file expected")

// A Site is a folder to observe, and how to report what is in it.
type Site struct {
	Dir    string
	Place  frost.Place
	Prefix string                 // the bundle path of Dir, such as "skills/NAME"; "" for a bundle root
	Skip   func(path string) bool // bundle paths to leave out besides litter; may be nil
}

// Observe hashes every file under site.Dir and returns them sorted by path. It
// trusts no cache, follows no link (Dir itself included), opens no FIFO or
// device, and takes memory by the number of files, not their size. A Dir that is
// not there to read has no files.
func Observe(ctx context.Context, site Site) ([]frost.Observation, error) {
	top, err := openFolder(site.Dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, errWrongType) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(runtime.NumCPU())
	w := walker{Site: site, tasks: tasks}
	walkErr := w.walk(ctx, top, site.Prefix)
	if err := errors.Join(tasks.Wait(), walkErr); err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(slices.Concat(w.found...), func(o frost.Observation) bool { return o.Path == "" })
	slices.SortFunc(all, func(a, b frost.Observation) int { return strings.Compare(a.Path, b.Path) })
	return all, nil
}

func isReadableFolder(path string) bool {
	d, err := openFolder(path)
	if err == nil {
		d.close()
	}
	return err == nil
}

// A walker lists folders on one goroutine and, if there is much to hash, hashes on others.
type walker struct {
	Site
	tasks *errgroup.Group
	found [][]frost.Observation

	files, bytes int64 // hashed on the walk's own goroutine
}

// walk observes what is in d, whose bundle path is at, and closes d.
func (w *walker) walk(ctx context.Context, d folder, at string) error {
	var users atomic.Int32
	users.Store(1)
	release := func() {
		if users.Add(-1) == 0 {
			d.close()
		}
	}
	defer release()

	entries, err := d.list()
	if err != nil {
		return err
	}
	// A pull writes files in this order, so their kernel records lie side by side.
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if at != "" {
		at += "/"
	}
	files := make([]frost.Observation, 0, len(entries))
	for _, e := range entries {
		o := frost.Observation{Place: w.Place, Path: at + e.Name()}
		switch {
		case frost.IsLitter(e.Name()), w.Skip != nil && w.Skip(o.Path):
			continue
		case e.Type()&fs.ModeSymlink != 0:
			o.Type = frost.TypeLink
		case e.IsDir() && len(o.Path) > frost.MaxPathBytes: // deeper than any artifact
			o.Type = frost.TypeUnreadable
		case e.IsDir():
			sub, err := d.sub(e.Name())
			if err == nil {
				if err := w.walk(ctx, sub, o.Path); err != nil {
					return err
				}
				continue
			}
			if err := unopened(&o, err); err != nil {
				return err
			}
		case !e.Type().IsRegular():
			o.Type = frost.TypeSpecial
		}
		files = append(files, o)
	}
	w.found = append(w.found, files)
	for chunk := range slices.Chunk(files, filesPerTask) {
		if w.files < fewFiles && w.bytes < fewBytes {
			if err := w.hashNow(ctx, d, chunk); err != nil {
				return err
			}
			continue
		}
		processors.UseAll()
		users.Add(1)
		w.tasks.Go(func() error {
			defer release()
			return hashFiles(ctx, d, chunk)
		})
	}
	return nil
}

func (w *walker) hashNow(ctx context.Context, d folder, files []frost.Observation) error {
	err := hashFiles(ctx, d, files)
	for i := range files {
		w.files, w.bytes = w.files+1, w.bytes+files[i].Size
	}
	return err
}

// unopened records why o could not be opened. One that has vanished loses its
// path. Trouble that is the process's own, not the file's, is returned.
func unopened(o *frost.Observation, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		o.Path = ""
	case errors.Is(err, errWrongType):
		o.Type = frost.TypeSpecial
	case errors.Is(err, fs.ErrPermission):
		o.Type = frost.TypeUnreadable
	default:
		return err
	}
	return nil
}

func hashFiles(ctx context.Context, d folder, files []frost.Observation) error {
	for i := range files {
		o := &files[i]
		if o.Path == "" || o.Type != frost.TypeRegular {
			continue
		}
		f, err := d.open(path.Base(o.Path))
		if err != nil {
			if err := unopened(o, err); err != nil {
				return err
			}
			continue
		}
		o.Mode, o.Size = f.mode, f.size
		if f.size <= frost.MaxBlobBytes { // a larger file matches nothing
			if o.SHA256, err = f.copyTo(ctx, io.Discard); err != nil {
				o.Type = frost.TypeUnreadable
			}
		}
		f.close()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

type hasher struct {
	hash hash.Hash
	buf  [64 << 10]byte
}

var hashers = sync.Pool{New: func() any { return &hasher{hash: sha256.New()} }}

// copyTo copies the file to w and returns its digest. It stops reading a file
// that keeps growing.
func (f *openFile) copyTo(ctx context.Context, w io.Writer) (frost.Digest, error) {
	h := hashers.Get().(*hasher)
	defer hashers.Put(h)
	h.hash.Reset()
	for left, end := f.size, false; left >= 0 && !end; {
		n, err := f.Read(h.buf[:])
		end = errors.Is(err, io.EOF)
		if end || err == nil {
			_, err = w.Write(h.buf[:n])
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return frost.Digest{}, err
		}
		h.hash.Write(h.buf[:n])
		left -= int64(n)
	}
	return frost.Digest(h.hash.Sum(h.buf[:0])), nil
}

// Compare lists how found differs from want, both sorted by path. Unlike
// frost.Grade it covers docs, which a pull restores though nobody grades them.
func Compare(want []frost.Artifact, found []frost.Observation) []frost.Finding {
	var diffs []frost.Finding
	add := func(code frost.Code, path string) {
		diffs = append(diffs, frost.Finding{Code: code, Path: path, Place: frost.PlaceBundle})
	}
	for len(want)+len(found) > 0 {
		switch {
		case len(found) == 0 || len(want) > 0 && want[0].Path < found[0].Path:
			add(frost.Missing, want[0].Path)
			want = want[1:]
		case len(want) == 0 || found[0].Path < want[0].Path:
			add(frost.Unexpected, found[0].Path)
			found = found[1:]
		default:
			if o, a := &found[0], &want[0]; o.Type != frost.TypeRegular || o.Size != a.Size || o.SHA256 != a.SHA256 {
				add(frost.Modified, a.Path)
			} else if HasModes && o.Mode != a.Mode {
				add(frost.ModeMismatch, a.Path)
			}
			want, found = want[1:], found[1:]
		}
	}
	return diffs
}

// IsDocs reports whether a bundle path is the docs folder or inside it.
func IsDocs(path string) bool { return path == "docs" || strings.HasPrefix(path, "docs/") }

// Package enforce decides tool calls.
//
// [Guard.Decide] is the one decision. It owns the policy's layers, the bundle's hooks,
// approvals and the log. The agents' [Hook], the gate, a manual call and [Guard.Check] only
// describe a call to it and translate its verdict.
package enforce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/counts"
	"ccp/pkg/policy"
)

// The names of the layers.
const (
	BundleLayer = approval.CompanyLayer
	LocalLayer  = "local"
	PluginLayer = "plugin"
)

// LocalPath returns where the user's own policy is in a CCP_HOME.
func LocalPath(ccpHome string) string { return home.Policy.In(ccpHome) }

// A Guard is the policy of one CCP_HOME. It is safe for concurrent use.
type Guard struct {
	env       host.Env
	home      string
	transport http.RoundTripper // to ccpd, for approvals; nil for the real network
	filesOnly bool              // see [FromFiles]
	isDraft   bool              // see [Draft]

	needsBundle bool // see [Hook.RequireEnrolment]

	follower counts.Follower // of a gate

	mu     sync.Mutex
	loaded snapshot
	server *pluginServer // the one server that a gate's guard decides for
}

// A snapshot is one reading of the policy.
type snapshot struct {
	layers    policy.Layers
	bundle    bundle.Active
	artifacts []frost.Artifact
	sources   []fs.FileInfo // the watched files, from before they were read
	err       error

	lacksBundle bool // err is only that a required bundle is not there
}

// Open returns the guard of env's CCP_HOME. It reads nothing yet.
func Open(env host.Env, transport http.RoundTripper) (*Guard, error) {
	ccpHome, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	return &Guard{env: env, home: ccpHome, transport: transport}, nil
}

// Load is [Open] followed by [Guard.Refresh].
func Load(ctx context.Context, env host.Env, transport http.RoundTripper) (*Guard, error) {
	g, err := Open(env, transport)
	if err != nil {
		return nil, err
	}
	return g, g.Refresh(ctx)
}

// ForServer ties g to the server at url, so that its layers include what the user
// allowed when they added that server under this name.
func (g *Guard) ForServer(ctx context.Context, name, url string) error {
	g.mu.Lock()
	g.server, g.loaded = newPluginServer(g.home, name, url), snapshot{}
	g.mu.Unlock()
	return g.Refresh(ctx)
}

// Refresh reads the policy if it has changed, and checks the digests of the bundle's.
// While it fails, every call is denied.
func (g *Guard) Refresh(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	watched := []string{bundle.In(g.home).Watched(), LocalPath(g.home)}
	if g.server != nil {
		watched = append(watched, g.server.record())
	}
	next := snapshot{sources: make([]fs.FileInfo, len(watched))}
	for i, path := range watched {
		next.sources[i], _ = os.Stat(path) // reading it says what is wrong
	}
	if g.loaded.err == nil && slices.EqualFunc(next.sources, g.loaded.sources, unchanged) {
		return nil
	}
	next.err = g.read(ctx, &next)
	g.loaded = next
	return next.err
}

func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (g *Guard) current() snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.loaded
}

// Layers returns the policy as last read.
func (g *Guard) Layers() policy.Layers { return g.current().layers }

func (g *Guard) read(ctx context.Context, s *snapshot) error {
	if err := s.readBundle(ctx, g.home); err != nil {
		return err
	}
	if g.needsBundle && s.bundle.Root == "" {
		s.lacksBundle = true
		return NoBundle(g.home)
	}
	if err := s.add(readLocal(g.home)); err != nil {
		return err
	}
	return s.add(g.server.layer())
}

// readLocal returns nil if the user has no policy of their own.
func readLocal(ccpHome string) (*policy.Layer, error) {
	// A link that leads nowhere is a policy that was lost, not one that was removed.
	if _, err := os.Lstat(LocalPath(ccpHome)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return ParseFiles(LocalPath(ccpHome))
}

// CheckLocal returns an error if the user's own policy does not load. That is for them
// to read, and never for ccpd.
func CheckLocal(ccpHome string) error {
	if _, err := readLocal(ccpHome); err != nil {
		return fmt.Errorf("every tool call is blocked, because %w", err)
	}
	return nil
}

func (s *snapshot) add(layer *policy.Layer, err error) error {
	if layer != nil {
		s.layers = append(slices.Clip(s.layers), layer)
	}
	return err
}

func (s *snapshot) readBundle(ctx context.Context, ccpHome string) (err error) {
	s.bundle, err = bundle.In(ccpHome).Active()
	if errors.Is(err, bundle.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	if s.artifacts, err = s.bundle.Index(); err != nil {
		return err
	}
	return s.add(ParseBundle(ctx, s.bundle, s.artifacts))
}

// ParseBundle reads the policies among a bundle's artifacts as one layer.
func ParseBundle(ctx context.Context, b bundle.Active, artifacts []frost.Artifact) (*policy.Layer, error) {
	var files []policy.File
	for _, a := range artifacts {
		if a.Kind != frost.KindPolicy || !strings.HasPrefix(a.Path, "policies/") {
			continue
		}
		var data bytes.Buffer
		if err := b.Copy(ctx, &data, a); err != nil {
			return nil, err
		}
		files = append(files, policy.File{Name: a.Path, Data: data.Bytes()})
	}
	layer, err := policy.Parse(BundleLayer, files...)
	if err != nil {
		return nil, fault.Failed.Errorf("the bundle's policy does not load: %w", err).
			Hint("upgrade ccp, or have the admin correct it and run 'ccp pull'")
	}
	return layer, nil
}

// ParseFiles reads files as one local layer.
func ParseFiles(paths ...string) (*policy.Layer, error) {
	files := make([]policy.File, len(paths))
	for i, path := range paths {
		data, err := readPolicy(path)
		if err != nil {
			return nil, fault.Usage.Errorf("the policy cannot be read: %w", err).
				Hint("make %s a readable file, or remove it", path)
		}
		files[i] = policy.File{Name: path, Data: data}
	}
	layer, faults := ParseEach(LocalLayer, files)
	var errs []error
	for _, err := range faults {
		errs = append(errs, fault.Usage.Errorf("the policy does not load: %w", err).
			Hint("correct that file, then run 'ccp policy check'"))
	}
	return layer, fault.Join(errs...)
}

// ParseEach reads files as one layer, or returns the first fault of each broken file.
func ParseEach(name string, files []policy.File) (*policy.Layer, []*policy.Error) {
	var faults []*policy.Error
	for {
		layer, err := policy.Parse(name, files...)
		if err == nil && faults == nil {
			return layer, nil
		} else if err == nil {
			return nil, faults
		}
		broken := &policy.Error{File: name, Problem: err.Error()}
		errors.As(err, &broken)
		faults = append(faults, broken)
		i := slices.IndexFunc(files, func(f policy.File) bool { return f.Name == broken.File })
		// Without a file that defines approvers or servers, sound files would seem broken.
		defines := func(table string) bool { return bytes.Contains(files[i].Data, []byte(table)) }
		if i < 0 || defines("approvers") || defines("[server") {
			return nil, faults
		}
		files = slices.Delete(slices.Clone(files), i, i+1)
	}
}

// RefuseVoid returns an error that names each pattern of the layers that can never match.
func RefuseVoid(layers ...*policy.Layer) error {
	var errs []error
	for _, layer := range layers {
		for _, void := range layer.Void() {
			errs = append(errs, fault.Usage.Errorf("a pattern has no effect: %w", void).
				Hint("correct that line; if it is the bundle's, tell the admin"))
		}
	}
	return fault.Join(errs...)
}

func readPolicy(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would block
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, policy.MaxBytes+1))
}

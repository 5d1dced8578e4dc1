package enforce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/policy"
)

// The names of the layers.
const (
	BundleLayer = "bundle"
	LocalLayer  = "local"
	PluginLayer = "plugin"
)

// LocalPath returns where the user's own policy is in a CCP_HOME.
func LocalPath(ccpHome string) string { return home.Policy.In(ccpHome) }

// A Guard is the policy of one CCP_HOME. It is safe for concurrent use.
type Guard struct {
	env   host.Env
	home  string
	relay func() approval.Relay

	mu     sync.Mutex
	loaded loaded
	server *gated // nil unless a gate uses it
}

// loaded is one reading of the policy.
type loaded struct {
	layers policy.Layers
	active bundle.Active
	index  []frost.Artifact
	stamps []fs.FileInfo // of the sources, from before they were read
	err    error
}

// A source gives one layer, which changes only when the watched file does.
type source struct {
	watched string
	load    func(context.Context, *loaded) error
}

func (g *Guard) sources() []source {
	sources := []source{
		{bundle.In(g.home).Watched(), g.loadBundle},
		{LocalPath(g.home), g.loadLocal},
	}
	if g.server != nil {
		sources = append(sources, source{g.server.path, g.loadPlugin})
	}
	return sources
}

// Load reads the bundle's policies, checking their digests, and the local one. A
// caller must deny every call if it fails, and [Unchecked] has the words.
func Load(ctx context.Context, env host.Env, relay func() approval.Relay) (*Guard, error) {
	home, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	g := &Guard{env: env, home: home, relay: relay}
	if err := g.Refresh(ctx); err != nil {
		return nil, err
	}
	return g, nil
}

// Refresh reads the policy again if it has changed. While it fails, Check denies.
func (g *Guard) Refresh(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	sources := g.sources()
	next, changed := loaded{}, g.loaded.stamps == nil || g.loaded.err != nil
	for i, s := range sources {
		stamp, _ := os.Stat(s.watched) // loading says what is wrong
		next.stamps, changed = append(next.stamps, stamp), changed || !same(stamp, g.loaded.stamps[i])
	}
	if !changed {
		return nil
	}
	for _, s := range sources {
		if next.err = s.load(ctx, &next); next.err != nil {
			break
		}
	}
	g.loaded = next
	return next.err
}

func same(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (g *Guard) current() loaded {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.loaded
}

// Home returns the CCP_HOME whose policy this is.
func (g *Guard) Home() string { return g.home }

// Layers returns the policy as last read.
func (g *Guard) Layers() policy.Layers { return g.current().layers }

// Bundle returns the bundle that the policy was read from, and its index, which is
// empty if there is none.
func (g *Guard) Bundle() (bundle.Active, []frost.Artifact) {
	l := g.current()
	return l.active, l.index
}

func (g *Guard) loadBundle(ctx context.Context, into *loaded) (err error) {
	if into.active, err = bundle.In(g.home).Active(); errors.Is(err, bundle.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	if into.index, err = into.active.Index(); err != nil {
		return err
	}
	layer, err := ParseBundle(ctx, into.active, into.index)
	if err == nil {
		into.layers = append(into.layers, layer)
	}
	return err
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
		return nil, fault.Failed.Errorf("the bundle's policy does not load: %w", err).Hint("upgrade ccp, or have the publisher correct it and run 'ccp pull'")
	}
	return layer, nil
}

func (g *Guard) loadLocal(_ context.Context, into *loaded) error {
	// A link that leads nowhere is a policy that was lost, not one that was removed.
	if _, err := os.Lstat(LocalPath(g.home)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	layer, err := ParseFiles(LocalPath(g.home))
	if err == nil {
		into.layers = append(into.layers, layer)
	}
	return err
}

// ParseFiles reads files as one local layer.
func ParseFiles(paths ...string) (*policy.Layer, error) {
	files := make([]policy.File, len(paths))
	for i, path := range paths {
		data, err := readPolicy(path)
		if err != nil {
			return nil, fault.Usage.Errorf("the policy cannot be read: %w", err).Hint("make %s a readable file, or remove it", path)
		}
		files[i] = policy.File{Name: path, Data: data}
	}
	layer, err := policy.Parse(LocalLayer, files...)
	if err != nil {
		return nil, fault.Usage.Errorf("the policy does not load: %w", err).Hint("correct that file, then run 'ccp policy check'")
	}
	return layer, nil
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

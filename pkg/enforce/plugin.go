package enforce

import (
	"os"
	"path/filepath"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
)

// A pluginServer is a server that the user may have added with 'ccp mcp add'.
type pluginServer struct {
	store     plugins.Store
	name, url string
	added     bool // it is known to have had a record
}

// newPluginServer returns nil for a server that cannot be a plugin.
func newPluginServer(ccpHome, name, url string) *pluginServer {
	if url == "" || plugins.CheckName(name) != nil {
		return nil
	}
	return &pluginServer{store: plugins.Store{Home: ccpHome}, name: name, url: url}
}

func (s *pluginServer) record() string { return s.store.Path(s.name) }

// layer returns the plugin's allowed tools and pins, or nil if s is no plugin.
func (s *pluginServer) layer() (*policy.Layer, error) {
	if s == nil {
		return nil, nil
	}
	r, err := s.store.Get(s.name)
	if err != nil {
		return nil, err
	}
	if r != nil && r.URL == s.url {
		s.added = true
		return r.Layer(PluginLayer), nil
	}
	// Losing the record must not lift its limits.
	if r == nil && !s.added {
		ledger, err := plan.Read(s.store.Home)
		s.added = err == nil && len(ledger.Owned(plan.Of(plan.Plugin(s.name)))) > 0
	}
	if s.added {
		return nil, fault.Failed.Errorf("%s was removed, or its record in %s is lost", s.name, s.record()).
			Hint("add it again with 'ccp mcp add'")
	}
	return nil, nil
}

// hasPlugin reports whether a plugin has this name, which an agent may have respelt.
func hasPlugin(ccpHome, name string) bool {
	store := plugins.Store{Home: ccpHome}
	files, _ := os.ReadDir(store.Dir()) // the gate reports a folder that cannot be read
	return slices.ContainsFunc(files, func(file os.DirEntry) bool {
		return policy.Fold(file.Name()) == policy.Fold(filepath.Base(store.Path(name)))
	})
}

// WithoutPlugin returns the layers that rule on a server's resources and prompts.
func WithoutPlugin(layers policy.Layers) policy.Layers {
	return slices.DeleteFunc(slices.Clone(layers), func(l *policy.Layer) bool { return l.Name() == PluginLayer })
}

package openclaw

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const (
	includeKey = "$include"
	maxDepth   = 10
	// maxIncluded bounds the bytes that are merged. A file counts each time that it is
	// included, and for no less than minIncluded, as files that include each other multiply.
	maxIncluded = 16 << 20
	minIncluded = 8 << 10
)

var errTooMuch = errors.New("its includes come to more than the limit of 2,048 files or 16 MB")

// A config is OpenClaw's configuration with its includes merged in.
type config struct {
	root map[string]any
	err  error
}

func load(a clients.Agent) config {
	roots := append([]string{filepath.Dir(a.Config.Path)}, filepath.SplitList(a.Env.Get("OPENCLAW_INCLUDE_ROOTS"))...)
	value, err := (&includer{roots: roots}).file(a.Config.Path, 0)
	return config{clients.Map(value), err}
}

func (c config) get(at ...string) any {
	return splice.Path(at).In(c.root)
}

type includer struct {
	roots []string
	spent int64 // of maxIncluded
}

func (in *includer) file(path string, depth int) (any, error) {
	doc, err := plan.Load(path, splice.JSON5)
	if err != nil {
		return nil, err
	}
	value, _ := doc.Get(nil)
	return in.expand(value, path, depth)
}

func (in *includer) expand(value any, from string, depth int) (any, error) {
	object := clients.Map(value)
	if object == nil {
		return value, nil
	}
	names := clients.Strings(object[includeKey])
	if name, ok := object[includeKey].(string); ok {
		names = []string{name}
	}
	delete(object, includeKey)
	var merged any
	for _, path := range names {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(from), path)
		}
		if problem := in.refuse(path, depth); problem != "" {
			return nil, fault.Usage.Wrap(fmt.Errorf("%s includes %s, which %s", from, path, problem)).
				Hint("correct that %s", includeKey)
		}
		if in.spent > maxIncluded {
			return nil, fault.Usage.Wrap(fmt.Errorf("%s: %w", from, errTooMuch)).Hint("include each file only once")
		}
		included, err := in.file(path, depth+1)
		if err != nil {
			return nil, err
		}
		merged = clients.Merge(merged, included, clients.JoinLists)
	}
	if merged != nil && len(object) == 0 {
		return merged, nil
	}
	for key, member := range object {
		var err error
		if object[key], err = in.expand(member, from, depth); err != nil {
			return nil, err
		}
	}
	return clients.Merge(merged, object, clients.JoinLists), nil
}

func (in *includer) refuse(path string, depth int) string {
	info, err := os.Stat(path)
	if err == nil {
		in.spent += max(info.Size(), minIncluded)
	}
	switch {
	case depth == maxDepth:
		return "is nested too deep"
	case !slices.ContainsFunc(in.roots, func(root string) bool {
		return strings.HasPrefix(filepath.Clean(path), filepath.Clean(root)+string(filepath.Separator))
	}):
		return "is outside the config's folder"
	case err != nil:
		return "does not exist"
	}
	return ""
}

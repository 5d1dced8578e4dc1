package manifests

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed presets
var presets embed.FS

// Preset returns the text of a policy preset.
func Preset(name string) ([]byte, bool) {
	data, err := presets.ReadFile("presets/" + name + ".toml")
	return data, err == nil
}

// Presets lists the names of the policy presets.
func Presets() []string {
	names, _ := fs.Glob(presets, "presets/*.toml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}

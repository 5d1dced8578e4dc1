package manifests

import (
	"embed"
	"strings"
)

//go:embed presets/*.toml
var presets embed.FS

// Preset returns the text of a policy preset.
func Preset(name string) ([]byte, bool) {
	data, err := presets.ReadFile("presets/" + name + ".toml")
	return data, err == nil
}

// Presets lists the names of the policy presets.
func Presets() []string {
	entries, _ := presets.ReadDir("presets") // it is embedded
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = strings.TrimSuffix(e.Name(), ".toml")
	}
	return names
}

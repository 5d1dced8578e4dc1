package cli

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/viper"

	"ccp/pkg/base/fault"
	"ccp/pkg/home"
)

const (
	catalogsKey = "catalogs"
	catalogsVar = "CCP_CATALOGS"
	maxSettings = 1 << 20
)

// settings are ccp's own, from settings.toml and the variables that override it.
type settings struct {
	path     string
	catalogs []string
}

func (a *app) settings() (settings, error) {
	ccpHome, err := a.env.CCPHome()
	if err != nil {
		return settings{}, err
	}
	s := settings{path: home.Settings.In(ccpHome)}
	bad := func(format string, args ...any) (settings, error) {
		return s, fault.Usage.Errorf("%s: "+format, append([]any{s.path}, args...)...).Hint(`correct it; it looks like catalogs = ["https://plugins.example.com"]`)
	}
	if info, err := os.Stat(s.path); err == nil && info.Size() > maxSettings {
		return bad("it is larger than 1 MiB")
	}
	data, err := os.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fault.Usage.Errorf("the settings cannot be read: %w", err)
	}
	v := viper.New()
	v.SetConfigType("toml")
	if err := v.ReadConfig(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))); err != nil {
		return bad("it is not valid TOML: %v", errors.Unwrap(err))
	}
	for _, key := range v.AllKeys() {
		if key != catalogsKey {
			return bad("unknown key %q", key)
		}
	}
	// Not viper's own binding, which would read this process's variables instead of a.env.
	if words := strings.FieldsFunc(a.env.Get(catalogsVar), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }); len(words) > 0 {
		v.Set(catalogsKey, words)
	} else if _, isList := v.Get(catalogsKey).([]any); !isList && v.IsSet(catalogsKey) {
		return bad("%s must be a list of URLs", catalogsKey)
	}
	s.catalogs = v.GetStringSlice(catalogsKey)
	for _, text := range s.catalogs {
		if isURL(text) {
			continue
		}
		if a.env.Get(catalogsVar) != "" {
			return s, fault.Usage.Errorf("%s must hold URLs, separated by commas", catalogsVar)
		}
		return bad("%s must be a list of URLs", catalogsKey)
	}
	return s, nil
}

func isURL(text string) bool { return strings.Contains(text, "://") }

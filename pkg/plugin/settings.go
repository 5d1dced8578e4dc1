package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/viper"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/home"
)

const (
	catalogsKey = "catalogs"
	catalogsVar = "CCP_CATALOGS"
	maxSettings = 1 << 20
)

// configuredCatalogs returns the URLs in settings.toml, or in the variable that overrides it.
// Having none is an error, whose hint starts with the other way to name one.
func configuredCatalogs(env host.Env, otherWay string) ([]string, error) {
	ccpHome, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	path := home.Settings.In(ccpHome)
	bad := func(format string, args ...any) error {
		return fault.Usage.Errorf("%s: %s", path, fmt.Sprintf(format, args...)).
			Hint(`correct it; it looks like catalogs = ["https://plugins.example.com"]`)
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxSettings {
		return nil, bad("it is larger than 1 MiB")
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage.Errorf("the settings cannot be read: %w", err)
	}
	v := viper.New()
	v.SetConfigType("toml")
	if err := v.ReadConfig(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))); err != nil {
		return nil, bad("it is not valid TOML: %v", errors.Unwrap(err))
	}
	for _, key := range v.AllKeys() {
		if key != catalogsKey {
			return nil, bad("unknown key %q", key)
		}
	}
	notURL := func(text string) bool { return !IsURL(text) }
	// Viper's own binding would read this process's variables instead of env.
	urls := strings.FieldsFunc(env.Get(catalogsVar), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if slices.ContainsFunc(urls, notURL) {
		return nil, fault.Usage.Errorf("%s must hold URLs, separated by commas", catalogsVar)
	}
	if len(urls) == 0 && v.IsSet(catalogsKey) {
		urls = v.GetStringSlice(catalogsKey)
		if _, isList := v.Get(catalogsKey).([]any); !isList || slices.ContainsFunc(urls, notURL) {
			return nil, bad("%s must be a list of URLs", catalogsKey)
		}
	}
	if len(urls) == 0 {
		return nil, fault.Usage.Errorf("no catalog is named").
			Hint(`%s, or put catalogs = ["URL"] in %s`, otherWay, path)
	}
	return urls, nil
}

// IsURL tells a URL from a name or a search term.
func IsURL(text string) bool { return strings.Contains(text, "://") }

package publish

import (
	"bytes"
	"errors"

	"github.com/pelletier/go-toml/v2"
)

const (
	maxPolicyBytes = 16 << 20
	bom            = "\xef\xbb\xbf"
)

// checkPolicy is the one place where the content of policies/*.toml and
// servers.toml is judged before it is signed. It checks their syntax.
func checkPolicy(path string, data []byte) error {
	var document map[string]any
	err := toml.Unmarshal(bytes.TrimPrefix(data, []byte(bom)), &document)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return problem(path, "correct that line", "is not valid TOML, on line %d: %v", line, err)
	} else if err != nil {
		return problem(path, "correct it", "is not valid TOML: %v", err)
	}
	return nil
}

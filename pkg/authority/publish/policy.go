package publish

import (
	"bytes"
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"ccp/pkg/policy"
)

const (
	maxPolicyBytes = policy.MaxBytes
	bom            = "\xef\xbb\xbf"
)

// policyFiles are policies/*.toml, which hosts load as one layer.
type policyFiles []policy.File

func (files policyFiles) check() error {
	_, err := policy.Parse("bundle", files...)
	if e, ok := errors.AsType[*policy.Error](err); ok {
		return problem(e.File, "correct that line; 'ccp policy check --file' tries a policy", "is not a valid policy, on line %d: %s", e.Line, e.Problem)
	}
	return err
}

// addPolicy keeps a policy for later, and checks the syntax of servers.toml.
func (r *reader) addPolicy(path string, data []byte) error {
	if strings.HasPrefix(path, "policies/") {
		r.policies = append(r.policies, policy.File{Name: path, Data: data})
		return nil
	}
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

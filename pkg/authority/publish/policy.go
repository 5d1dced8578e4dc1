package publish

import (
	"errors"
	"strings"

	"ccp/pkg/govern/serverlist"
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
		return problem(e.File, "correct that line; 'ccp policy check --file' tries a policy",
			"is not a valid policy, on line %d: %s", e.Line, e.Problem)
	}
	return err
}

// addPolicy keeps a policy for later, and checks servers.toml.
func (r *reader) addPolicy(path string, data []byte) error {
	if strings.HasPrefix(path, "policies/") {
		r.policies = append(r.policies, policy.File{Name: path, Data: data})
		return nil
	}
	_, err := serverlist.Parse(data)
	if e, ok := errors.AsType[*serverlist.Error](err); ok {
		return problem(path, "correct that line; docs/servers.md has the format",
			"is not a valid server list, on line %d: %s", max(e.Line, 1), e.Problem)
	}
	return err
}

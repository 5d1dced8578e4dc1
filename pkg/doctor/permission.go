package doctor

import (
	"bytes"
	"context"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/plan"
)

// checkPermissions looks for credentials that others can read. A publisher's token is a
// failure, and another server's is a warning.
func (c *checker) checkPermissions(ctx context.Context, agent clients.Agent, survey clients.Survey) []check.Result {
	var credentials []secret.Value
	files := []string{agent.Config.Path, agent.EnvFile}
	for _, f := range survey.Servers {
		credentials = append(credentials, f.Secrets()...)
		files = append(files, f.File)
	}
	slices.Sort(files)
	files = slices.Compact(files)
	var results []check.Result
	for _, path := range slices.Concat(files, agent.Config.Backups()) {
		private, err := safefile.IsPrivate(path)
		if err != nil {
			continue
		}
		// An install has just had the user's consent to a tracked file.
		tracked := c.written == nil && slices.Contains(files, path) && plan.Tracked(ctx, agent.Env, path)
		if private && !tracked {
			continue
		}
		status := exposure(path, credentials)
		if status == check.OK {
			continue
		}
		if !private {
			r := check.Permission.Is(status, "%s holds a token, and other users can read it", path)
			r.Fix = fault.Remedy{Repair: fault.MakePrivate, Path: path}
			results = append(results, r)
		}
		if tracked {
			results = append(results, check.Permission.Is(status, "%s holds a token, and git tracks it", path).
				Do("untrack it with 'git rm --cached', and get new tokens if it was ever pushed"))
		}
	}
	if len(results) == 0 && len(credentials) > 0 && c.written == nil {
		results = append(results, check.Permission.Is(check.OK, "only you can read the files that hold its tokens"))
	}
	return results
}

// exposure says how bad it is that others can read a file.
func exposure(path string, credentials []secret.Value) check.Status {
	data, _ := plan.ReadFile(path) // what this user cannot read is not this user's token
	inFile := func(v secret.Value) bool { return len(v.Reveal()) >= 6 && bytes.Contains(data, []byte(v.Reveal())) }
	switch {
	case secret.PublisherTokens(secret.New(string(data))) != nil:
		return check.Fail
	case slices.ContainsFunc(credentials, inFile):
		return check.Warn
	}
	return check.OK
}

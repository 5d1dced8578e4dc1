package plan

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
)

// An Asker gets the user's consent, and returns nil only for yes.
type Asker interface {
	Confirm(ctx context.Context, format string, args ...any) error
}

// Consent asks before the plan replaces an entry that ccp did not write, or puts
// a secret in a file that git tracks.
func (p *Plan) Consent(ctx context.Context, env host.Env, user Asker) error {
	for _, e := range p.edits {
		for _, s := range e.steps {
			if s.Action != Replace {
				continue
			}
			if err := s.ConfirmReplace(ctx, user); err != nil {
				return err
			}
		}
		writesSecret := slices.ContainsFunc(e.steps, func(s Step) bool { return s.Secret && s.Writes() })
		if writesSecret && Tracked(ctx, env, e.target) {
			const question = "git tracks %s, so a commit would publish the tokens. Write them there anyway?"
			if err := user.Confirm(ctx, question, e.target); err != nil {
				return err
			}
		}
	}
	return nil
}

// Replaceable reports whether the step yields to an entry of the user's own, which
// they may agree to give up.
func (s Step) Replaceable() bool {
	return s.Action == Yield && s.State == Foreign && s.Holder == "" && !s.IsTree()
}

// ConfirmReplace asks to replace the entry that is in the step's slot.
func (s Step) ConfirmReplace(ctx context.Context, user Asker) error {
	const question = "%s:%d has an entry %s that ccp did not write. Replace it, and keep a copy in %s?"
	return user.Confirm(ctx, question, s.File.Path, s.Line, s.At, AsideDir(s.Home))
}

// Tracked reports whether git tracks the file at path, or the one that it links
// to. Inside a work tree where git cannot be asked, it says yes.
func Tracked(ctx context.Context, env host.Env, path string) bool {
	target, err := safefile.Resolve(path)
	if err != nil || !inWorkTree(target) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	env = env.Without("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
	env.Dir = filepath.Dir(target)
	cmd, err := env.Command(ctx, "git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files",
		"--", filepath.Base(target))
	if err != nil {
		return true
	}
	out, err := cmd.Output()
	return err != nil || len(out) > 0
}

// inWorkTree reports whether path exists, with a repository in a folder above it.
func inWorkTree(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return true
		}
	}
	return false
}

package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/policy"
)

const (
	bufferBytes = 256 << 10
	maxProblems = 20
)

// A Folder is a bundle's source that passed every check.
type Folder struct {
	Artifacts []frost.Artifact // sorted by path
	Skipped   []string         // the repository's own files, such as a README
	Warnings  []string

	root    *os.Root
	policy  *policy.Layer
	servers serverlist.List
	tests   []test
}

// Close releases the folder.
func (f *Folder) Close() error { return f.root.Close() }

// Read checks and hashes the bundle in dir, in constant memory per file. A
// refusal is a usage error that names each file at fault and its fix. The
// caller closes the result.
func Read(ctx context.Context, env host.Env, dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fault.Usage.Wrap(err).Hint("name a folder that holds hooks/, policies/, skills/ or docs/")
	}
	r := &reader{Folder: &Folder{root: root}, env: env, buffer: make([]byte, bufferBytes)}
	r.skills, r.starts = map[string]string{}, map[string][]byte{}
	if err := r.read(ctx); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return r.Folder, nil
}

type reader struct {
	*Folder
	env      host.Env
	buffer   []byte
	problems []*frost.ArtifactError
	policies []policy.File
	skills   map[string]string // the file of each name
	starts   map[string][]byte // the first bytes of each hook, by path
}

func byPath(a, b frost.Artifact) int { return strings.Compare(a.Path, b.Path) }

func (r *reader) read(ctx context.Context) error {
	// Names and sizes are checked first, so that a folder past a limit is refused before any of it is read.
	if err := r.list(ctx, ""); err != nil {
		return err
	}
	slices.SortFunc(r.Artifacts, byPath)
	if err := r.note(frost.CheckArtifacts(r.Artifacts)); err != nil {
		return fault.Usage.Wrap(err).Hint("leave some files out")
	}
	for i := 0; i < len(r.Artifacts) && len(r.problems) < maxProblems; i++ {
		if err := r.note(r.inspect(ctx, &r.Artifacts[i])); err != nil {
			return err
		}
	}
	// A file that was refused would be reported again here, as something that is missing.
	if r.isSound("skills") {
		r.checkSkillFolders()
	}
	if r.isSound("policies") {
		r.parsePolicies()
	}
	if len(r.problems) > 0 {
		return refusal(r.problems)
	}
	r.warnOfSystems()
	if len(r.Artifacts) == 0 {
		return fault.Usage.Errorf("%s has no files to publish", r.root.Name()).Hint(frost.Layout)
	}
	return nil
}

// isSound reports whether all of a top-level folder has been read, and has no problem so far.
func (r *reader) isSound(folder string) bool {
	isInside := func(p *frost.ArtifactError) bool { return strings.HasPrefix(p.Path, folder) }
	return len(r.problems) < maxProblems && !slices.ContainsFunc(r.problems, isInside)
}

// note records a fault in one file, and returns any other error.
func (r *reader) note(err error) error {
	if problem, ok := errors.AsType[*frost.ArtifactError](err); ok {
		r.problems = append(r.problems, problem)
		return nil
	}
	return err
}

func refusal(problems []*frost.ArtifactError) error {
	err := fault.Usage.Errorf("the bundle is refused: %w", problems[0]).Hint("%s", problems[0].Fix)
	for _, p := range problems[1:] {
		err = err.Hint("also, %v: %s", p, p.Fix)
	}
	if len(problems) >= maxProblems {
		err = err.Hint("checking stopped after %d problems", len(problems))
	}
	return err
}

func problem(path, fix, format string, args ...any) error {
	return &frost.ArtifactError{Path: path, Problem: fmt.Sprintf(format, args...), Fix: fix}
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return problem(path, "make it readable, or remove it", "cannot be read: %v", err)
}

// list adds the files under prefix, which is empty or ends in a slash.
func (r *reader) list(ctx context.Context, prefix string) error {
	dir, err := r.root.Open(prefix + ".")
	if err != nil {
		return r.note(unreadable(prefix, err))
	}
	entries, err := dir.Readdir(-1)
	if err := errors.Join(err, dir.Close()); err != nil {
		return r.note(unreadable(prefix, err))
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	for _, info := range entries {
		if err := ctx.Err(); err != nil || len(r.problems) >= maxProblems || len(r.Artifacts) > frost.MaxArtifacts {
			return err
		}
		if err := r.note(r.add(ctx, prefix+info.Name(), info)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(ctx context.Context, path string, info fs.FileInfo) error {
	switch {
	case frost.IsLitter(info.Name()):
		return nil
	case !info.IsDir() && isSecretName(info.Name()):
		return problem(path, secretFix, "has the name of a file of secrets")
	case path == info.Name() && isRepositoryFile(path):
		r.Skipped = append(r.Skipped, path)
		return nil
	case info.IsDir():
		return r.list(ctx, path+"/")
	case info.Mode()&fs.ModeSymlink != 0:
		return problem(path, "replace it with a copy of what it points to", "is a link")
	case !info.Mode().IsRegular():
		return problem(path, "remove it", "is not a regular file")
	case strings.HasPrefix(path, testsFolder+"/"):
		return r.addTests(path, info)
	case frost.IsContent(path) && info.Size() > rollout.MaxContentBytes:
		return problem(path, "shorten it", "has more than %d KiB", rollout.MaxContentBytes>>10)
	case path == frost.InstructionsPath && r.isBlank(path):
		return nil // so that it asks no machine for an upgrade
	}
	a := frost.Artifact{Path: path, Mode: frost.ModePlain, Size: info.Size()}
	a.Kind, _ = frost.KindOf(path)
	if info.Mode()&0o111 != 0 {
		a.Mode = frost.ModeExecutable
	}
	if err := a.Check(); err != nil {
		return err
	}
	r.Artifacts = append(r.Artifacts, a)
	return nil
}

func (r *reader) isBlank(path string) bool {
	data, err := r.root.ReadFile(path)
	return err == nil && strings.TrimSpace(strings.TrimPrefix(string(data), bom)) == ""
}

// isRepositoryFile reports whether a top-level name belongs to the repository
// that holds a bundle. Any other stray name is refused, as it may be a typo
// that would leave a control unpublished.
func isRepositoryFile(name string) bool {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	return slices.Contains([]string{
		"", "README", "LICENSE", "LICENCE", "NOTICE", "CHANGELOG", "CONTRIBUTING", "CODEOWNERS",
	}, stem)
}

// inspect reads a file once, to set its digest and to check what it holds.
func (r *reader) inspect(ctx context.Context, a *frost.Artifact) error {
	file, err := r.root.Open(a.Path)
	if err != nil {
		return unreadable(a.Path, err)
	}
	defer file.Close()
	if a.Kind == frost.KindPolicy && a.Size > maxPolicyBytes {
		return problem(a.Path, "split it into several files", "is a policy of more than %d MiB", maxPolicyBytes>>20)
	}
	if isSkillFile(a.Path) && a.Size > maxSkillBytes {
		return unloadable(a.Path, "move some of it to other files in its folder",
			"it has more than %d bytes", maxSkillBytes)
	}
	hash := sha256.New()
	var secrets secret.FileScanner
	var whole []byte // of a file that is parsed
	content := io.LimitReader(file, a.Size)
	for done := int64(0); ; {
		n, err := io.ReadFull(content, r.buffer[:min(a.Size-done, bufferBytes)])
		if err != nil {
			return unreadable(a.Path, err)
		}
		chunk := r.buffer[:n]
		if what, line := secrets.Scan(chunk, done+int64(n) == a.Size); what != "" {
			return problem(a.Path, secretFix+placeholderFix, "holds what looks like %s, on line %d", what, line)
		}
		if a.Kind == frost.KindHook && done == 0 {
			if err := r.checkHook(ctx, a, chunk); err != nil {
				return err
			}
		}
		if a.Kind == frost.KindPolicy || isSkillFile(a.Path) {
			whole = append(whole, chunk...)
		}
		hash.Write(chunk)
		done += int64(n)
		if done == a.Size {
			break
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	hash.Sum(a.SHA256[:0])
	if a.Kind == frost.KindPolicy {
		return r.addPolicy(a.Path, whole)
	} else if isSkillFile(a.Path) {
		return r.addSkill(a.Path, string(whole))
	}
	return ctx.Err()
}

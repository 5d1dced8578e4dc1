package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/home/program"
)

// followHome points the records at this home's files, if the home was renamed or copied
// with its CCP_HOME inside. In a copy, a plan would otherwise edit the original's.
func (l *Ledger) followHome(ccpHome string) {
	from, to := l.formerHome(ccpHome)
	if from == "" {
		return
	}
	move := func(path *string) {
		if rest, ok := below(from, *path); ok {
			*path = filepath.Join(to, rest)
		}
	}
	l.Copied = safefile.Exists(from)
	records, files := l.Records, l.Files
	l.Moved, l.Records, l.Files = true, nil, map[string]scaffold{}
	for _, r := range records {
		was := r.File.Path
		for _, path := range []*string{&r.Home, &r.File.Path, &r.File.LockPath, &r.File.Restore} {
			move(path)
		}
		for i := range r.File.Copies {
			move(&r.File.Copies[i])
		}
		// What a copy reaches outside itself, or through a link, is still the original's.
		if l.Copied && leadToOnePlace(was, r.File.Path) {
			continue
		}
		made := files[was]
		move(&made.Made)
		l.Records, l.Files[r.File.Path] = append(l.Records, r), made
	}
}

// formerHome looks for a folder above ccpHome that holds none of the recorded paths, yet has
// a recorded file at the same place as some other folder did. That other folder must be
// gone, or have a ledger of its own in the same place.
func (l *Ledger) formerHome(ccpHome string) (from, to string) {
	for dir := filepath.Dir(ccpHome); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		holds := func(r Record) bool {
			_, ok := below(dir, r.File.Path)
			return ok
		}
		if slices.ContainsFunc(l.Records, holds) {
			break
		}
		tried := map[string]bool{}
		for _, r := range l.Records {
			// There may be hundreds of skills, and the hook's records say the same.
			if tried[r.File.Path] || r.IsTree() && r.Owner == Bundle {
				continue
			}
			tried[r.File.Path] = true
			for former := filepath.Dir(r.File.Path); former != filepath.Dir(former); former = filepath.Dir(former) {
				rest, _ := below(former, r.File.Path)
				// A home holds its agents' folders, and a deleted skills/ccp has not become CCP_HOME.
				if r.Home != "" && isWithin(former, r.Home) || isWithin(filepath.Join(dir, rest), ccpHome) {
					continue
				}
				theirs := home.Ledger.In(filepath.Join(former, strings.TrimPrefix(ccpHome, dir)))
				hasOwn := safefile.Exists(theirs) && !program.SameFile(former, dir)
				if safefile.Exists(filepath.Join(dir, rest)) && (!safefile.Exists(former) || hasOwn) {
					from, to = former, dir // the highest such folder is the home
				}
			}
		}
	}
	return from, to
}

// leadToOnePlace is false for two hard links, since writing to one leaves the other.
func leadToOnePlace(a, b string) bool {
	x, _ := filepath.EvalSymlinks(a)
	y, _ := filepath.EvalSymlinks(b)
	return a == b || x != "" && x == y
}

func below(dir, path string) (rest string, ok bool) {
	return strings.CutPrefix(path, dir+string(filepath.Separator))
}

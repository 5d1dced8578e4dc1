package rollout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/program"
)

// Hook returns what agents run: a copy of ccp under CCP_HOME, whose path outlasts
// any upgrade or move of the installed program.
func (m Machine) Hook() clients.Hook {
	return clients.Hook{Program: program.Path(m.Home, m.Env.OS), Home: m.Home}
}

func (m Machine) stamp() (s program.Stamp, sound bool) { return program.ReadStamp(m.Home, m.Env.OS) }

// placed reports whether the copy was made, and not removed by an uninstall.
func (m Machine) placed() bool { return clients.Exists(program.StampPath(m.Home)) }

// PlaceProgram makes the copy of ccp, or brings it up to date. When the copy
// itself is running, as under a timer, it follows the program that it came from.
func (m Machine) PlaceProgram() error {
	path := m.Hook().Program
	s, sound := m.stamp()
	source, err := os.Executable()
	if err != nil {
		return err
	}
	if resolved, _ := safefile.Resolve(path); source == resolved || source == path {
		if source = s.Source; program.Stat(source).Size == 0 {
			return nil
		}
	}
	from := program.Stat(source)
	if sound && s.From == from {
		if program.Stat(s.Source) == from {
			return nil
		}
		return program.Stamp{Source: source, From: from, Copy: s.Copy}.Save(m.Home) // it was moved
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if m.Env.OS == "windows" { // a running program can be renamed there, and not replaced
		_ = os.Remove(path + ".old")
		_ = os.Rename(path, path+".old")
	} else if info, _ := os.Lstat(path); info != nil && !info.Mode().IsRegular() {
		_ = os.Remove(path) // never write through a link
	}
	if err := safefile.Write(path, data, 0o700); err != nil {
		return err
	}
	return program.Stamp{Source: source, From: from, Copy: program.Stat(path)}.Save(m.Home)
}

// FollowUpgrade is PlaceProgram for a machine that has a sound copy already. A
// damaged one is left for attest to report and pull to repair.
func (m Machine) FollowUpgrade() error {
	if _, sound := m.stamp(); !sound {
		return nil
	}
	return m.PlaceProgram()
}

// RemoveProgram deletes the copy, once nothing is left to run it.
func (m Machine) RemoveProgram() error {
	err := os.RemoveAll(filepath.Dir(program.StampPath(m.Home)))
	if errors.Is(err, fs.ErrPermission) && m.Env.OS == "windows" {
		return nil // still running
	}
	return err
}

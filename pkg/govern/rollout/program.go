package rollout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
)

const stampFormat = 1

// Hook returns what agents run: a copy of ccp under CCP_HOME, whose path outlasts
// any upgrade or move of the installed program.
func (m Machine) Hook() clients.Hook {
	name := "ccp"
	if m.Env.OS == "windows" {
		name += ".exe"
	}
	return clients.Hook{Program: home.Programs.In(m.Home, name), Home: m.Home}
}

// A stamp ties the copy to the program that it was made from. Sizes and times
// stand in for digests, which would cost more than a whole attestation.
type stamp struct {
	Source string   `json:"source"`
	From   fileInfo `json:"from"`
	Copy   fileInfo `json:"copy"`
}

type fileInfo struct {
	Size     int64       `json:"size"`
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified"`
}

func stat(path string) fileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return fileInfo{}
	}
	return fileInfo{info.Size(), info.Mode(), info.ModTime().UTC()}
}

func (m Machine) stampPath() string { return home.Programs.In(m.Home, "stamp.json") }

// stamp returns the stamp, and whether the copy is still as it was made.
func (m Machine) stamp() (s stamp, sound bool) {
	err := safefile.LoadState(m.stampPath(), stampFormat, &s)
	return s, err == nil && s.Copy.Size > 0 && s.Copy == stat(m.Hook().Program)
}

// placed reports whether the copy was made, and not removed by an uninstall.
func (m Machine) placed() bool { return clients.Exists(m.stampPath()) }

// PlaceProgram makes the copy of ccp, or brings it up to date. When the copy
// itself is running, as under a timer, it follows the program that it came from.
func (m Machine) PlaceProgram() error {
	program := m.Hook().Program
	s, sound := m.stamp()
	source, err := os.Executable()
	if err != nil {
		return err
	}
	if resolved, _ := safefile.Resolve(program); source == resolved || source == program {
		if source = s.Source; stat(source).Size == 0 {
			return nil
		}
	}
	from := stat(source)
	if sound && s.From == from {
		if stat(s.Source) == from {
			return nil
		}
		return safefile.SaveState(m.stampPath(), stampFormat, stamp{source, from, s.Copy}) // it was moved
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if m.Env.OS == "windows" { // a running program can be renamed there, and not replaced
		_ = os.Remove(program + ".old")
		_ = os.Rename(program, program+".old")
	} else if info, _ := os.Lstat(program); info != nil && !info.Mode().IsRegular() {
		_ = os.Remove(program) // never write through a link
	}
	if err := safefile.Write(program, data, 0o700); err != nil {
		return err
	}
	return safefile.SaveState(m.stampPath(), stampFormat, stamp{source, from, stat(program)})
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
	err := os.RemoveAll(filepath.Dir(m.stampPath()))
	if errors.Is(err, fs.ErrPermission) && m.Env.OS == "windows" {
		return nil // still running
	}
	return err
}

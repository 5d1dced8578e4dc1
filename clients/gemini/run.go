package gemini

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
)

const (
	// listExtensions loads the settings and every extension, and starts nothing.
	listExtensions = "extensions list --output-format json"
	// exitBadConfig is how Gemini ends when one of its files does not parse.
	exitBadConfig = 52

	scratchPrefix = "ccp-gemini-"
)

// apart returns a runner whose Gemini works in dir, or else in an empty folder, and sees the user's
// files through links in a scratch home. Gemini keeps a record of every folder that it starts in, and
// done removes that too. Where links are forbidden, as Windows may, it gets the user's own home.
func apart(r clients.Runner, dir string) (_ *clients.Runner, done func(), _ error) {
	home, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = os.RemoveAll(home) }
	r.Env = r.Env.With("GEMINI_CLI_NO_RELAUNCH=true", "NO_COLOR=1").Without("FORCE_COLOR")
	if r.Env.Dir = dir; dir == "" {
		r.Env.Dir = filepath.Join(home, "empty")
	}
	err = errors.Join(os.Mkdir(filepath.Join(home, "empty"), 0o700), os.Mkdir(filepath.Join(home, folderName), 0o700))
	if err == nil && !safefile.Exists(filepath.Join(filepath.Dir(r.Dir), ".env")) {
		// Or it would take one from a folder above, where any user can write.
		err = os.WriteFile(filepath.Join(home, ".env"), nil, 0o600)
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	names := []string{".env", ".agents"}
	entries, _ := os.ReadDir(r.Dir) // it may have no folder yet
	for _, e := range entries {
		if !slices.Contains([]string{"tmp", "history"}, e.Name()) && !strings.HasPrefix(e.Name(), "projects.json") {
			names = append(names, filepath.Join(folderName, e.Name()))
		}
	}
	for _, name := range names {
		own := filepath.Join(filepath.Dir(r.Dir), name)
		if !safefile.Exists(own) {
			continue
		}
		if err := os.Symlink(own, filepath.Join(home, name)); err != nil {
			return &r, done, nil
		}
	}
	r.Env = r.Env.With(homeVar + "=" + home)
	return &r, done, nil
}

// query runs one command apart.
func query(ctx context.Context, r clients.Runner, dir, command string) (clients.Output, error) {
	runner, done, err := apart(r, dir)
	if err != nil {
		return clients.Output{}, err
	}
	defer done()
	return runner.Query(ctx, "", strings.Fields(command)...)
}

// refusal returns the file with which Gemini would not start, and its reason.
func refusal(a clients.Agent, out clients.Output) (file, reason string, refused bool) {
	if out.Exit != exitBadConfig {
		return "", "", false
	}
	// V8 quotes the text around a syntax error, which may hold a token.
	m := regexp.MustCompile(`Error in (.+?\.json): ([^"\n]*?)(?:, (?:\.\.\.)?"|"|\n|$)`).FindStringSubmatch(out.Stderr)
	if m == nil {
		return settingsPath(a), "", true
	}
	return ownName(a, m[1]), m[2], true
}

// complaints returns the settings of which Gemini warns, and with which it starts all the same.
func complaints(a clients.Agent, out clients.Output) []clients.Complaint {
	var list []clients.Complaint
	invalid := regexp.MustCompile(`Invalid configuration in (.+):\s+Error in: (.+)\s+([^,\n]+)`)
	for _, m := range invalid.FindAllStringSubmatch(out.Stderr, -1) {
		list = append(list, clients.Complaint{File: ownName(a, m[1]), Reason: m[2] + ": " + m[3]})
	}
	for _, m := range regexp.MustCompile(`Security Warning: .+`).FindAllString(out.Stderr, -1) {
		list = append(list, clients.Complaint{Reason: m})
	}
	return list
}

// ownName returns the user's file for which a link in a scratch home stood.
func ownName(a clients.Agent, file string) string {
	if strings.HasPrefix(filepath.Base(filepath.Dir(filepath.Dir(file))), scratchPrefix) {
		return filepath.Join(a.Dir, filepath.Base(file))
	}
	return file
}

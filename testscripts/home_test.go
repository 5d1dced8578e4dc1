package testscripts

import (
	"os"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/home"
)

func init() { commands["ccphome"] = ccpHome }

// ccpHome compares the files in $CCP_HOME with the table of package home.
//
//	known           want nothing that the table lacks
//	all BUT...      want every entry of the table too, except these
//	kept            want exactly the entries that a purge keeps
func ccpHome(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0 && slices.Contains([]string{"known", "all", "kept"}, args[0]),
		"ccphome known | all BUT... | kept")
	var listed, found []string
	for _, entry := range home.Entries() {
		if args[0] != "kept" || entry.Purge == home.Kept {
			listed = append(listed, entry.Name)
		}
	}
	files, err := os.ReadDir(ts.Getenv("CCP_HOME"))
	ts.Check(err)
	for _, file := range files {
		found = append(found, file.Name())
	}
	if extra := without(found, listed); len(extra) > 0 {
		ts.Fatalf("CCP_HOME should not hold %q", extra)
	}
	if missing := without(without(listed, found), args[1:]); len(missing) > 0 && args[0] != "known" {
		ts.Fatalf("CCP_HOME lacks %q", missing)
	}
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

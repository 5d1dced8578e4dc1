package home_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"ccp/pkg/home"
)

// Plain words such as "gate" have other meanings, so only names with an extension are looked for.
func TestNoOtherPackageSpellsAName(t *testing.T) {
	sources := os.DirFS("..")
	read := 0
	err := fs.WalkDir(sources, ".", func(path string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		if err != nil || !isProduct || path == "home/home.go" {
			return err
		}
		text, err := fs.ReadFile(sources, path)
		read++
		for _, entry := range home.Entries() {
			if entry == home.Ledger && strings.HasPrefix(path, "enforce/approval/") {
				continue // it has a file of that name inside its own folder
			}
			if strings.Contains(entry.Name, ".") && strings.Contains(string(text), `"`+entry.Name+`"`) {
				t.Errorf("%s spells %s", path, entry.Name)
			}
		}
		return err
	})
	if err != nil || read == 0 {
		t.Fatalf("read %d files: %v", read, err)
	}
}

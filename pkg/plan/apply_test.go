package plan

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

func TestAFailedApplySaysWhatItSetAside(t *testing.T) {
	dir := t.TempDir()
	ledger, err := Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer ledger.Close()
	skill := func(name string) Item {
		slot := Slot{Owner: Bundle, Client: "agent", Home: dir, File: File{Path: filepath.Join(dir, "skills", name)}}
		return Item{Slot: slot, Tree: TextTree(map[string]string{"SKILL.md": name})}
	}
	apply := func(items ...Item) error {
		p, err := ledger.Plan(Of(Bundle), items)
		if err != nil {
			t.Fatal(err)
		}
		return p.Apply(t.Context())
	}
	edited, failing := skill("edited"), skill("failing")
	failing.Tree.Copy = func(context.Context, io.Writer, frost.Artifact) error { return errors.New("the disk is full") }
	if err := apply(edited); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(edited.File.Path, "SKILL.md"), []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	said := fault.Describe(apply(edited, failing))
	_, aside, _ := strings.Cut(said, "set aside in ")
	if kept, err := os.ReadFile(filepath.Join(aside, "SKILL.md")); err != nil || string(kept) != "mine" {
		t.Errorf("the edit is not where %q says: %v", said, err)
	}
}

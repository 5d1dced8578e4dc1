package testscripts

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// folders is the order of docs/architecture.md. A package may import only from its
// own folder and from those after it.
var folders = []string{
	"bench", "docs", "testscripts", "cmd", "pkg/testkit", "pkg/authority", "pkg/cli", "pkg/publisher",
	"pkg/plugin", "pkg/doctor", "pkg/govern", "pkg/enforce", "clients", "pkg/plan", "pkg/mcp", "pkg/home",
	"pkg/policy", "pkg/frost", "pkg/base", "manifests",
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// position returns the index of a package's folder, or -1.
func position(pkg string) int {
	return slices.IndexFunc(folders, func(folder string) bool { return within(pkg, "ccp/"+folder) })
}

// goList returns, for each package, the packages in one field of 'go list'.
func goList(t *testing.T, field, pattern string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, pattern).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s: %v", pattern, err)
	}
	listed := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		listed[words[0]] = words[1:]
	}
	return listed
}

func TestImportsRunOneWay(t *testing.T) {
	for pkg, imports := range goList(t, "Imports", "ccp/...") {
		if position(pkg) < 0 {
			t.Errorf("%s is in none of the listed folders", pkg)
		}
		for _, imported := range imports {
			if within(imported, "ccp") && position(imported) < position(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestCCPLinksNoServerOrDatabaseCode(t *testing.T) {
	for _, linked := range goList(t, "Deps", "ccp/cmd/ccp")["ccp/cmd/ccp"] {
		if within(linked, "ccp/pkg/authority") || within(linked, "ccp/pkg/testkit") || linked == "database/sql" {
			t.Errorf("ccp links %s", linked)
		}
	}
}

// A package is initialised after all that it imports, and this one gains nothing if it comes late.
func TestTheEarlyPackageWaitsOnlyForOS(t *testing.T) {
	const early = "ccp/cmd/ccp/early"
	allowed := slices.Concat(goList(t, "Deps", "os")["os"], []string{"os", "ccp/pkg/base/processors"})
	for _, linked := range goList(t, "Deps", early)[early] {
		if !slices.Contains(allowed, linked) {
			t.Errorf("%s waits for %s", early, linked)
		}
	}
}

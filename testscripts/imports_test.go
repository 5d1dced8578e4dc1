package testscripts

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// rank orders the layers. A package may import only its own layer and lower ones.
func rank(pkg string) int {
	top, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(pkg, "ccp/"), "pkg/"), "/")
	switch top {
	case "cmd", "bench", "docs", "demo", "standin":
		return 5
	case "cli":
		return 4
	case "install", "govern", "schedule", "doctor", "enforce", "gate", "catalog", "site":
		return workflow
	case "clients", "grant", "rollout", "diagnose":
		return 2
	}
	return 1
}

const workflow = 3

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "ccp/...").Output()
	if err != nil || !strings.Contains(string(out), "ccp/cmd/ccp ") {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, deps := fields[0], fields[1:]
		for _, dep := range deps {
			if strings.HasPrefix(dep, "ccp/") && !strings.HasPrefix(dep, pkg+"/") && (rank(dep) > rank(pkg) || rank(dep) == workflow && rank(pkg) == workflow) {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
		for _, banned := range []string{"ccp/pkg/authority", "ccp/pkg/standin", "ccp/pkg/testenv", "database/sql"} {
			if pkg == "ccp/cmd/ccp" && slices.Contains(deps, banned) {
				t.Errorf("ccp links %s", banned)
			}
		}
	}
}

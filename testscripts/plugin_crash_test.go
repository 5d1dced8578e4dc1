package testscripts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const berths = "harbor-berths"

// withPlugins gives a workstation a catalog, and a browser that consents.
func (d *workstation) withPlugins() (h *standin.PluginHost, add []string) {
	h = standin.StartPluginHost()
	d.Cleanup(h.Close)
	browser := filepath.Join(d.TempDir(), "browser")
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, browser)
	}
	if err != nil {
		d.Fatal(err)
	}
	d.env = d.env.With("BROWSER=" + browser)
	return h, []string{"mcp", "add", berths, "--catalog", h.URL, "--no-probe", "--yes"}
}

func (d *workstation) pluginWorks() {
	d.Helper()
	d.must("mcp", "call", berths, "berths.list")
}

// removeLeavesNoTrace allows for a removal that has already finished.
func (d *workstation) removeLeavesNoTrace() {
	d.Helper()
	if code, out := d.run("mcp", "remove", berths); code != 0 && !strings.Contains(out, "no server named") {
		d.Errorf("remove exits %d\n%s", code, out)
	}
	if got := testenv.ReadFile(d, d.config); got != d.original {
		d.Errorf("the config is %q, want %q", got, d.original)
	}
	home, _ := d.env.CCPHome()
	for _, pattern := range []string{"plugins/*.json", "signin/server-*.json"} {
		if left, _ := filepath.Glob(filepath.Join(home, pattern)); left != nil {
			d.Errorf("%s is left", left)
		}
	}
}

func TestAddSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"codex"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		_, add := d.withPlugins()
		d.runWithFault(inject, add...)
		if testenv.ReadFile(d, d.config) != d.original {
			d.pluginWorks() // an entry is written only after all that it needs
		}
		d.must(add...)
		d.pluginWorks()
		d.removeLeavesNoTrace()
	})
}

func TestLoginAndAcceptSurviveAFaultAtEveryStep(t *testing.T) {
	for _, verb := range []string{"login", "accept"} {
		t.Run(verb, func(t *testing.T) {
			everyFault(t, []string{"claude"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
				h, add := d.withPlugins()
				d.must(add...)
				h.EditTool("berths", "berths.booking.quote", func(tool *standin.PluginTool) {
					tool.Description = "Changed"
				})
				d.runWithFault(inject, "mcp", verb, berths, "--yes")
				d.pluginWorks()
				d.must("mcp", verb, berths, "--yes")
			})
		})
	}
}

func TestRemoveSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"hermes"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		h, add := d.withPlugins()
		d.must(add...)
		d.runWithFault(inject, "mcp", "remove", berths)
		d.removeLeavesNoTrace()
		if h.Log().Revocations == 0 {
			d.Error("the token was never revoked")
		}
	})
}

func TestNoReceiptIsUsedUnlessItIsOnDisk(t *testing.T) {
	everyFault(t, []string{"claude"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		d.must(d.install...)
		ref, artifact := d.publisher.Upload("shop", "v1")
		d.runWithFault(inject, "site", "deploy", "shop", "--input-ref", ref)
		opensPage := func(c standin.Call) bool { return c.Tool == "create_credential_input" }
		if slices.ContainsFunc(d.publisher.Calls(), opensPage) && d.holders("rcpt_") == nil {
			d.Error("it went on with no receipt on disk")
		}
		code, out := d.run("site", "deploy", "shop", "--input-ref", ref)
		if code != 2 || !strings.Contains(out, "Artifact: "+artifact) {
			d.Errorf("the second run exits %d\n%s", code, out)
		}
	})
}

package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plugin"
)

func (a *app) mcpCatalogCommand() *cobra.Command {
	var search string
	cmd := &cobra.Command{
		Use:   "catalog [URL...] [WORD...]",
		Short: "List and search plugin catalogs",
		Long: `List the plugins of the catalogs at each URL or, with none, of those in CCP_CATALOGS or
settings.toml. Other words are search terms. Listing installs and grants nothing.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var sources []string
			for _, arg := range args {
				if isURL(arg) {
					sources = append(sources, arg)
				} else {
					search += " " + arg
				}
			}
			return a.mcpCatalog(cmd.Context(), sources, strings.Fields(search))
		},
	}
	cmd.Flags().StringVar(&search, "search", "", "show only plugins that mention every word of `TEXT`")
	return cmd
}

// catalogs fetches the given catalogs, or those in the settings.
func (a *app) catalogs(ctx context.Context, sources []string, how string) (plugin.Listing, error) {
	if len(sources) == 0 {
		s, err := a.settings()
		if err != nil {
			return plugin.Listing{}, err
		}
		if sources = s.catalogs; len(sources) == 0 {
			return plugin.Listing{}, fault.Usage.Errorf("no catalog is named").Hint(`%s, or put catalogs = ["URL"] in %s`, how, s.path)
		}
	}
	listing, err := plugin.Fetch(ctx, a.transport, sources)
	for _, dead := range listing.Dead {
		a.warn(dead)
	}
	return listing, err
}

func (a *app) mcpCatalog(ctx context.Context, sources, words []string) error {
	const maxSkipped = 10
	listing, err := a.catalogs(ctx, sources, "give its URL, starting with https://")
	if err != nil {
		return err
	}
	for i, skipped := range listing.Skipped {
		if i == maxSkipped {
			a.ui.Warnf("and %d more are left out", len(listing.Skipped)-i)
			break
		}
		a.warn(skipped)
	}
	plugins := slices.DeleteFunc(append([]plugin.Plugin{}, listing.Plugins...), func(p plugin.Plugin) bool { return !p.Matches(words) })
	a.ui.Result(struct {
		Plugins []plugin.Plugin `json:"plugins"`
	}{plugins})
	for i, p := range plugins {
		if i == 0 || p.Source != plugins[i-1].Source {
			a.ui.Printf("From %s\n\n", p.Source)
		}
		a.ui.Printf("%s %s  %s: %s\n", p.Key, clients.Brief(p.Version), clients.Brief(p.Name), clients.Brief(cmp.Or(p.Summary, p.Description)))
		a.printPermissions(p.Tools)
		a.ui.Printf("\n")
	}
	a.ui.Printf("%s of %d. 'ccp mcp add PLUGIN' adds one; listing grants nothing.\n", ui.Count(len(plugins), "plugin"), len(listing.Plugins))
	return nil
}

func (a *app) printPermissions(tools []plugins.Permission) {
	const maxWidth = 40
	width := 0
	for _, t := range tools {
		width = min(max(width, len(t.ID)), maxWidth)
	}
	for _, t := range tools {
		access, approval := "writes", ""
		if t.ReadOnly {
			access = "read-only"
		}
		if t.RequiresApproval {
			approval = "  (needs approval)"
		}
		a.ui.Printf("  %s%s  %-9s  %s%s\n", t.ID, strings.Repeat(" ", max(width-len(t.ID), 0)), access, cmp.Or(strings.Join(t.Scopes, " "), "no scope"), approval)
	}
}

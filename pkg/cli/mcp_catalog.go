package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plugin"
)

type catalogOptions struct{ search string }

func mcpCatalogCommand(a *app) *cobra.Command {
	var o catalogOptions
	cmd := &cobra.Command{
		Use:   "catalog [URL...] [WORD...]",
		Short: "List and search plugin catalogs",
		Long: `List the plugins of the catalogs at each URL or, with none, of those in CCP_CATALOGS or
settings.toml. Other words are search terms. Listing installs and allows nothing.`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	cmd.Flags().StringVar(&o.search, "search", "", "show only plugins that mention every word of `TEXT`")
	return cmd
}

func (o catalogOptions) run(ctx context.Context, a *app, args []string) error {
	var sources []string
	words := strings.Fields(o.search)
	for _, arg := range args {
		if plugin.IsURL(arg) {
			sources = append(sources, arg)
		} else {
			words = append(words, strings.Fields(arg)...)
		}
	}
	m := plugin.Manager{Dialer: a.dialer(), User: a.ui}
	found, total, err := m.Search(ctx, sources, words)
	if err != nil {
		return err
	}
	a.ui.Result(struct {
		Plugins []plugin.Plugin `json:"plugins"`
	}{found})
	for i, p := range found {
		if i == 0 || p.Source != found[i-1].Source {
			a.ui.Printf("From %s\n\n", p.Source)
		}
		summary := clients.Brief(cmp.Or(p.Summary, p.Description))
		a.ui.Printf("%s %s  %s: %s\n", p.Key, clients.Brief(p.Version), clients.Brief(p.Name), summary)
		printPermissions(a.ui, p.Tools)
		a.ui.Printf("\n")
	}
	a.ui.Printf("%s of %d. 'ccp mcp add PLUGIN' adds one; listing allows nothing.\n",
		ui.Count(len(found), "plugin"), total)
	return nil
}

func printPermissions(c *ui.Console, tools []plugins.Permission) {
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
		padding := strings.Repeat(" ", max(width-len(t.ID), 0))
		scopes := cmp.Or(strings.Join(t.Scopes, " "), "no scope")
		c.Printf("  %s%s  %-9s  %s%s\n", t.ID, padding, access, scopes, approval)
	}
}

// Gen writes what is generated from the programs' help.
//
//	go run ./docs/gen        docs/commands.md
//	go run ./docs/gen DIR    man pages and shell completions, for a release
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
)

func main() {
	var err error
	if len(os.Args) > 1 {
		err = writeExtras(os.Args[1])
	} else {
		err = os.WriteFile(filepath.Join("docs", "commands.md"), reference(), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func programs() []*cobra.Command {
	roots := []*cobra.Command{cli.Command(), ccpd.Command()}
	for _, root := range roots {
		new(ui.Console).AddFlags(root)
		root.DisableAutoGenTag = true
	}
	return roots
}

const preface = `# Commands

Generated from the programs' help by ` + "`go run ./docs/gen`" + `.

[Setting up](setup.md#exit-codes) lists the exit codes.

` + "With `--json`, a failure adds `error` (`message`, `hints`, `exit`) to the one object on stdout. " +
	"Its `causes[]` has the `message` and `hints` of each failure, where there can be several. " +
	"`--yes` never approves a tool call, a deployment or a rollback.\n"

func reference() []byte {
	b := bytes.NewBufferString(preface)
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		flags := cmd.NonInheritedFlags().FlagUsages()
		switch {
		case !cmd.HasParent():
			fmt.Fprintf(b, "\n## %s\n\nEvery command takes:\n\n```text\n%s```\n", cmd.Name(), flags)
		case cmd.Runnable():
			cmd.DisableFlagsInUseLine = true
			fmt.Fprintf(b, "\n### %s\n\n```text\n%s\n\n%s\n",
				cmd.CommandPath(), cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short+"."))
			if flags != "" {
				fmt.Fprintf(b, "\n%s", flags)
			}
			b.WriteString("```\n")
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				describe(sub)
			}
		}
	}
	for _, root := range programs() {
		describe(root)
	}
	return b.Bytes()
}

func writeExtras(dir string) error {
	for _, root := range programs() {
		name := root.Name()
		man, completions := filepath.Join(dir, name, "man"), filepath.Join(dir, name, "completions")
		if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
			return err
		}
		if err := errors.Join(
			doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "ccp", Manual: "ccp manual"}, man),
			root.GenBashCompletionFileV2(filepath.Join(completions, name+".bash"), true),
			root.GenZshCompletionFile(filepath.Join(completions, name+".zsh")),
			root.GenFishCompletionFile(filepath.Join(completions, name+".fish"), true),
			root.GenPowerShellCompletionFileWithDesc(filepath.Join(completions, name+".ps1")),
		); err != nil {
			return err
		}
	}
	return nil
}

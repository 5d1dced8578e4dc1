// Command ccp connects AI coding agents to a company's MCP servers, keeps its
// signed rules in force, and proves it.
package main

import (
	"context"
	"os"

	_ "ccp/cmd/ccp/early"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
)

func main() {
	tuneCollector(os.Args[1:])
	os.Exit(cli.Run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
}

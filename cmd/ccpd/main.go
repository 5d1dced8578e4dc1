// Command ccpd is the authority that a company hosts: it publishes signed
// bundles, enrols machines and grades their attestations.
package main

import (
	"context"
	"os"

	"ccp/pkg/authority/command"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
)

func main() {
	os.Exit(command.Run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
}

// Command ccp-demo shows ccp's main job on loopback, in a scratch home.
package main

import (
	"context"
	"os"

	"ccp/pkg/base/ui"
	"ccp/pkg/testkit/demo"
)

func main() {
	os.Exit(demo.Run(context.Background(), os.Args[1:], ui.Stdio()))
}

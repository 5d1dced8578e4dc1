package testscripts

import (
	"encoding/json"
	"runtime"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/manifests"
	"ccp/pkg/base/host"
	"ccp/pkg/testkit/standin"
)

func init() { commands["authority"] = authority }

var authorities sync.Map // *testscript.TestScript to *standin.Authority

// authority drives a real ccpd, whose commands a story runs itself:
//
//	start        init and serve; set $SERVER and $CCPD_DIR
//	example DIR  write the example bundle
//	invite NAME  put an invite in $CCP_ACCESS_CODE
//	root         set $ROOT to this machine's bundle root
//	down, up     stop serving, or serve again
func authority(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "authority VERB [ARG...]")
	running, _ := authorities.Load(ts)
	switch a, _ := running.(*standin.Authority); args[0] {
	case "start":
		ts.Setenv("CCPD_DIR", ts.MkAbs("ccpd"))
		a, err := standin.StartAuthority(host.Scratch(ts.Getenv("HOME"), runtime.GOOS), ts.MkAbs("ccpd"), ts.Stdout())
		ts.Check(err)
		ts.Defer(a.Close)
		authorities.Store(ts, a)
		ts.Setenv("SERVER", a.URL)
	case "example":
		ts.Check(manifests.WriteBundle(ts.MkAbs(args[1])))
	case "invite":
		ts.Check(ts.Exec("ccpd", args...))
		ts.Setenv("CCP_ACCESS_CODE", strings.TrimSpace(ts.ReadFile("stdout")))
	case "root":
		var status struct{ Bundle struct{ Root string } }
		ts.Check(ts.Exec("ccp", "status", "--json"))
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &status))
		ts.Setenv("ROOT", status.Bundle.Root)
	case "down":
		a.Close()
	case "up":
		ts.Check(a.Restart())
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}

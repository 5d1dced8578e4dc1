package testscripts

import (
	"bytes"
	"os"
	"strconv"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/testkit/standin"
)

func init() { commands["publisher"] = publisher }

var publishers sync.Map // *testscript.TestScript to *standin.Publisher

func publisherOf(ts *testscript.TestScript) *standin.Publisher {
	p, ok := publishers.Load(ts)
	usage(ts, ok, "publisher start, first")
	return p.(*standin.Publisher)
}

// usePublisher makes p the publisher of a story, which ends it.
func usePublisher(ts *testscript.TestScript, p *standin.Publisher) {
	ts.Defer(p.Close)
	publishers.Store(ts, p)
	ts.Setenv("GUIDE", p.URL)
	ts.Setenv("VALIDATOR", p.ValidatorURL)
	ts.Setenv("DEPLOYER", p.DeployerURL)
}

var claimFaults = map[string]standin.ClaimFault{
	"lost":      standin.ClaimLost,
	"truncated": standin.ClaimTruncated,
	"503":       standin.ClaimServerError,
	"redirect":  standin.ClaimRedirect,
	"malformed": standin.ClaimMalformed,
	"cacheable": standin.ClaimCacheable,
	"echo":      standin.ClaimEchoCode,
}

// publisher drives the stand-in publisher:
//
//	start             set $GUIDE, $VALIDATOR and $DEPLOYER, and give a code
//	code              put a new code in $CCP_ACCESS_CODE and $CODE
//	claims N          want N claims so far, and set $INSTALL, $VTOKEN and $DTOKEN from the last
//	revoke            revoke $INSTALL
//	down, up          close or open the deployer's port
//	fault [NAME ...]  switch one fault on, or all off
func publisher(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "publisher VERB [ARG...]")
	if args[0] == "start" {
		p, err := standin.StartPublisher()
		ts.Check(err)
		usePublisher(ts, p)
	}
	switch p := publisherOf(ts); args[0] {
	case "start", "code":
		ts.Setenv("CODE", p.NewCode())
		ts.Setenv("CCP_ACCESS_CODE", ts.Getenv("CODE"))
	case "claims":
		claims := p.Claims()
		if strconv.Itoa(len(claims)) != args[1] {
			ts.Fatalf("%d claims, want %s", len(claims), args[1])
		}
		for _, c := range claims {
			ts.Setenv("INSTALL", c.InstallID)
			ts.Setenv("VTOKEN", c.ValidatorToken)
			ts.Setenv("DTOKEN", c.DeployerToken)
		}
	case "revoke":
		p.Revoke(ts.Getenv("INSTALL"))
	case "down":
		p.StopDeployer()
	case "up":
		ts.Check(p.StartDeployer())
	case "fault":
		p.SetFaults(faults(ts, args[1:]))
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}

func faults(ts *testscript.TestScript, args []string) (f standin.Faults) {
	if len(args) == 0 {
		return f
	}
	switch args[0] {
	case "claim":
		f.Claim = claimFaults[args[1]]
	case "manifest": // OLD NEW
		f.EditManifest = func(m []byte) []byte { return bytes.ReplaceAll(m, []byte(args[1]), []byte(args[2])) }
	case "redirect":
		f.RedirectManifest = args[1]
	case "during-claim": // FROM TO: someone saves a file
		content, to := ts.ReadFile(args[1]), ts.MkAbs(args[2])
		f.DuringClaim = func() { _ = os.WriteFile(to, []byte(content), 0o600) }
	case "revision":
		f.Revisions = args[1:]
	case "reject-tokens":
		f.RejectTokens = true
	case "missing-tool":
		f.MissingTool = args[1]
	case "answer": // TOOL TEXT
		f.Answers = map[string]string{args[1]: args[2]}
	case "first-call":
		f.FailFirstCall = true
	default:
		ts.Fatalf("unknown fault %s", args[0])
	}
	return f
}

package testscripts

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/testkit/standin"
)

func init() {
	commands["pluginhost"] = pluginHost
	// Started by the name "browser", the test program plays one.
	if filepath.Base(os.Args[0]) == "browser" {
		_, _ = standin.Browse(os.Args[1])
		os.Exit(0)
	}
}

var pluginHosts sync.Map // *testscript.TestScript to *standin.PluginHost

func pluginHostOf(ts *testscript.TestScript) *standin.PluginHost {
	h, ok := pluginHosts.Load(ts)
	usage(ts, ok, "pluginhost start, first")
	return h.(*standin.PluginHost)
}

// pluginHost drives the stand-in plugin host:
//
//	start                        set $HOST, $BERTHS and $TIDES, and a $BROWSER that consents
//	stop                         close its port
//	tool PATH NAME FIELD [VALUE] set description, schema, scopes or readonly, adding the tool if need be; or remove
//	fault [NAME [VALUE...]]      switch one more fault on, or all off
//	catalog PAGE.md ORIGIN       serve the JSON block of a page in docs/ as the catalog, with $HOST for ORIGIN
//	expire, end                  end the access tokens, or the whole sign-ins
//	log                          print what it has seen, and set $ACCESS and $REFRESH to the last tokens
func pluginHost(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "pluginhost VERB [ARG...]")
	switch args[0] {
	case "start":
		usePluginHost(ts, standin.StartPluginHost())
	case "stop":
		pluginHostOf(ts).Close()
	case "tool":
		usage(ts, len(args) >= 4, "pluginhost tool PATH NAME FIELD [VALUE]")
		pluginHostOf(ts).EditTool(args[1], args[2], func(t *standin.PluginTool) {
			editPluginTool(ts, t, args[3], strings.Join(args[4:], " "))
		})
	case "fault":
		pluginHostOf(ts).SetFaults(pluginFaults(ts, pluginHostOf(ts).Faults(), args[1:]))
	case "catalog":
		usage(ts, len(args) == 3, "pluginhost catalog PAGE.md ORIGIN")
		_, block, _ := strings.Cut(readPage(ts, args[1]), "```json\n")
		block, _, _ = strings.Cut(block, "```")
		h := pluginHostOf(ts)
		h.SetFaults(standin.PluginFaults{Edit: func(doc []byte) []byte {
			if !bytes.Contains(doc, []byte(`"plugins":`)) {
				return doc
			}
			return []byte(strings.ReplaceAll(block, args[2], h.URL))
		}})
	case "expire":
		pluginHostOf(ts).ExpireTokens()
	case "end":
		pluginHostOf(ts).EndSignIns()
	case "log":
		l := pluginHostOf(ts).Log()
		_, _ = fmt.Fprintf(ts.Stdout(),
			"calls: %s\nscopes: %s\nregistrations: %d\nrefreshes: %d\nreuses: %d\nrevocations: %d\n",
			strings.Join(l.Calls, " "), strings.Join(l.Scopes, " | "),
			l.Registrations, l.Refreshes, l.Reuses, l.Revocations)
		if n := len(l.Tokens); n > 0 {
			ts.Setenv("ACCESS", l.Tokens[n-2])
			ts.Setenv("REFRESH", l.Tokens[n-1])
		}
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}

// usePluginHost makes h the host of a story, which ends it.
func usePluginHost(ts *testscript.TestScript, h *standin.PluginHost) {
	ts.Defer(h.Close)
	pluginHosts.Store(ts, h)
	ts.Setenv("HOST", h.URL)
	ts.Setenv("BERTHS", h.URL+"/mcp/berths")
	ts.Setenv("TIDES", h.URL+"/mcp/tides")
	self, err := os.Executable()
	ts.Check(err)
	browser := filepath.Join(ts.Getenv("WORK"), "browser")
	if err := os.Symlink(self, browser); !os.IsExist(err) {
		ts.Check(err)
	}
	ts.Setenv("BROWSER", browser)
}

func editPluginTool(ts *testscript.TestScript, t *standin.PluginTool, field, value string) {
	switch field {
	case "description":
		t.Description = value
	case "schema":
		t.Schema = value
	case "scopes":
		t.Scopes = strings.Fields(value)
	case "readonly":
		t.ReadOnly = value == "true"
	case "remove":
		t.Name = ""
	default:
		ts.Fatalf("unknown field %s", field)
	}
}

func pluginFaults(ts *testscript.TestScript, f standin.PluginFaults, args []string) standin.PluginFaults {
	if len(args) == 0 {
		return standin.PluginFaults{}
	}
	switches := map[string]*bool{
		"strict": &f.Strict, "no-auth": &f.NoAuth, "reject-tokens": &f.RejectTokens,
		"run-then-refuse": &f.RunThenRefuse, "deny": &f.Deny, "token-down": &f.TokenDown,
	}
	values := map[string]*string{
		"static-token": &f.StaticToken, "iss": &f.Iss, "audience": &f.Audience, "extra-scope": &f.ExtraScope,
	}
	switch name := args[0]; {
	case switches[name] != nil:
		*switches[name] = true
	case values[name] != nil:
		*values[name] = args[1]
	case name == "lifetime":
		var err error
		f.Lifetime, err = strconv.Atoi(args[1])
		ts.Check(err)
	case name == "edit": // OLD NEW
		f.Edit = func(doc []byte) []byte { return bytes.ReplaceAll(doc, []byte(args[1]), []byte(args[2])) }
	default:
		ts.Fatalf("unknown fault %s", name)
	}
	return f
}

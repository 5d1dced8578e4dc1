package command

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An admin runs ccpd in a scratch home.
type admin struct {
	*testing.T
	env host.Env
}

// run checks a command's exit code and that its output has every wanted text.
// It returns stdout.
func (a admin) run(line string, exit int, want ...string) string {
	a.Helper()
	var out, errs strings.Builder
	got := Run(a.Context(), strings.Fields(line), a.env, &ui.Console{In: strings.NewReader(""), Out: &out, Err: &errs})
	all := out.String() + errs.String()
	if got != exit {
		a.Fatalf("ccpd %s: exit %d, want %d\n%s", line, got, exit, all)
	}
	for _, text := range want {
		if !strings.Contains(all, text) {
			a.Errorf("ccpd %s: no %q in\n%s", line, text, all)
		}
	}
	return out.String()
}

// runWithout checks that a command succeeds, and that none of its warnings has text.
func (a admin) runWithout(line, text string) {
	a.Helper()
	var errs strings.Builder
	got := Run(a.Context(), strings.Fields(line), a.env, &ui.Console{Out: io.Discard, Err: &errs})
	if got != 0 || strings.Contains(errs.String(), text) {
		a.Errorf("ccpd %s: exit %d\n%s", line, got, errs.String())
	}
}

func result[T any](a admin, line string) (r T) {
	a.Helper()
	must(a.T, json.Unmarshal([]byte(a.run(line+" --json", 0)), &r))
	return r
}

func (a admin) write(path, content string) {
	must(a.T, safefile.Write(a.env.Abs(path), []byte(content), safefile.Private))
}

const initLine = "init --url http://127.0.0.1:8440"

func TestInit(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	a.write("taken", "mine")
	a.run("invite alice --dir d", 2, "holds no authority", "ccpd init")
	a.run("init --dir d", 2, "--url")
	a.run("init --dir d --url http://ccpd.example", 2, "needs https")
	a.run(initLine+" --dir d --key d/sub/key", 2, "inside the data folder")
	a.run(initLine+" --dir .", 2, "inside the data folder")
	a.run(initLine+" --dir d --key taken", 2, "never replaces")
	if _, err := os.Stat(a.env.Abs("d")); err == nil {
		t.Error("a refused command made the folder")
	}

	first := result[initResult](a, initLine+" --dir d --yes")
	if private, err := safefile.IsPrivate(a.env.Abs("d")); !private {
		t.Errorf("the data folder is open to others: %v", err)
	}
	a.run(initLine+" --dir d", 2, "already holds an authority")
	second := result[initResult](a, initLine)
	for _, r := range []initResult{first, second} {
		key, err := readKey(r.KeyFile)
		must(t, err)
		if private, _ := safefile.IsPrivate(r.KeyFile); !private || key.ID() != r.SigningKeyID {
			t.Errorf("%s is readable by others, or holds another key", r.KeyFile)
		}
	}
	if keys, _ := filepath.Glob(filepath.Join(filepath.Dir(first.KeyFile), "*.key")); len(keys) != 2 {
		t.Errorf("two authorities have %d keys", len(keys))
	}

	a.write("b/docs/a.md", "a")
	a.run("publish b --dir d --key "+filepath.Base(second.KeyFile), 2, "no signing key")
	a.run("publish b --dir d --key taken", 2, "ccpk_")
	must(t, os.Rename(second.KeyFile, a.env.Abs("second.key")))
	a.run("publish b --dir d --key second.key", 7, first.SigningKeyID.String())
	a.run("publish b --key second.key", 0, "Published version 1")
}

func TestPublish(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	a.run(initLine, 0)
	a.write("b/docs/a.md", "a")
	a.write("b/docs/b.md", "b")
	a.run("publish nowhere", 2, "nowhere")
	a.run("publish b --channel Beta", 2, "channel")
	a.run("publish b --dry-run", 0, "added    docs/a.md", "Would publish version 1")
	a.run("publish b", 0, "Published version 1 on channel stable: 2 files")
	a.run("publish b", 0, "Nothing changed", "version 1")
	a.run("publish b --channel canary", 0, "Published version 1 on channel canary")

	a.write("b/docs/a.md", "new")
	must(t, os.Remove(a.env.Abs("b/docs/b.md")))
	a.write("b/.env", "A=1")
	a.run("publish b", 2, `".env"`, "the bundle is refused")
	must(t, os.Remove(a.env.Abs("b/.env")))
	a.run("publish b", 0, "changed  docs/a.md", "removed  docs/b.md", "version 2")

	if r := result[publishResult](a, "publish b --expires 30d"); !r.Published || r.Version != 3 || r.Expires == 0 ||
		len(r.Changes) != 0 {
		t.Errorf("adding an expiry: %+v", r)
	}
	if r := result[publishResult](a, "publish b"); !r.Published || r.Version != 4 || r.Expires != 0 {
		t.Errorf("lifting it: %+v", r)
	}
}

func TestInvite(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	authority := result[initResult](a, initLine)
	out := a.run("invite alice", 0, "nothing is published on channel stable")
	invite, err := frost.ParseInvite(out)
	must(t, err)
	if out != invite.Export()+"\n" || invite.Root != authority.TrustRoot || invite.Server != authority.URL {
		t.Errorf("stdout is not just an invite to this authority: %v", invite)
	}
	a.run("invite Alice", 2, "is taken")
	a.run("invite a/b", 2, "invalid name")
	for _, ttl := range []string{"0", "-1h", "soon", "9999d"} {
		a.run("invite bob --ttl="+ttl, 2)
	}
	week, hour := result[frost.InviteReply](a, "invite bob"),
		result[frost.InviteReply](a, "invite carol --ttl 1h --channel canary")
	_, err = frost.ParseInvite(hour.Invite)
	must(t, err)
	if hours := (week.Expires - hour.Expires + 1800) / 3600; hours != 7*24-1 || hour.Channel != "canary" {
		t.Errorf("the invites are %d hours apart, and the second is on %s", hours, hour.Channel)
	}
}

func TestServeNeedsNoKeyAndSeesOtherCommands(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	must(t, os.Rename(result[initResult](a, initLine).KeyFile, a.env.Abs("elsewhere.key")))
	a.run("serve --listen nonsense", 2, "HOST:PORT")

	url := a.serve("")
	a.run("serve --listen "+strings.TrimPrefix(url, "http://"), 1, "--listen")

	a.write("b/docs/a.md", "a")
	a.run("publish b --key elsewhere.key", 0)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+frost.PathBundle+"stable", nil)
	must(t, err)
	reply, err := httpx.Fetch(httpx.New(httpx.Options{}), req, frost.MaxSmallBytes)
	must(t, err)
	if !strings.Contains(string(reply.Body), "docs/a.md") {
		t.Errorf("the running server has %s", reply.Body)
	}
}

func TestDefaultAddress(t *testing.T) {
	for url, want := range map[string]string{
		"http://127.0.0.1:9000/x": "127.0.0.1:9000", "http://[::1]": "[::1]:80",
		"https://ccpd.example:9000": proxiedAddress, "https://localhost:9443": proxiedAddress,
	} {
		if got := defaultAddress(url, false); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

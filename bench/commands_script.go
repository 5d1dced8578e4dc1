//go:build unix

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"ccp/manifests"
	"ccp/pkg/base/host"
	"ccp/pkg/testkit/standin"
)

// repeat numbers n copies of a text, wherever it has a #.
func repeat(n int, text string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return b.String()
}

// exampleConfigs returns four agents' configs, by their paths in a home.
func exampleConfigs(scale int) map[string]string {
	const (
		project  = `"/work/p#": {"allowedTools": [], "lastCost": 0.#, "history": ["fix the build of p#"]},`
		setting  = "setting_#:\n  enabled: true\n  note: \"what setting # is for\"\n"
		variable = "    NAME_#: 'value', // why\n"
	)
	return map[string]string{
		".codex/config.toml":      repeat(50*scale, "[projects.\"/work/p#\"]\ntrust_level = \"trusted\"\n\n"),
		".claude.json":            `{"projects": {` + repeat(500*scale, "\n  "+project) + "\n  \"/\": {}}}\n",
		".hermes/config.yaml":     repeat(200*scale, setting),
		".openclaw/openclaw.json": "{\n  env: { vars: {\n" + repeat(50*scale, variable) + "  } },\n}\n",
	}
}

// exampleBundle returns servers, rules and skills in a folder named bundle.
func exampleBundle(scale int, server string) map[string]string {
	const denials = "[[rule]]\nserver = \"s#\"\ntool = \"delete_*\"\naction = \"deny\"\n" +
		"[[rule]]\ncommand = \"tool# destroy\"\naction = \"deny\"\n"
	files := map[string]string{
		"bundle/servers.toml":       repeat(3*scale, "[server.wiki#]\nurl = \""+server+"\"\n"),
		"bundle/policies/more.toml": repeat(10*scale, denials),
	}
	for i := range 20 * scale {
		step := fmt.Sprint("Step # of skill ", i, ", in a few words.\n")
		frontMatter := fmt.Sprintf("---\nname: s%d\ndescription: A sample.\n---\n", i)
		files[fmt.Sprintf("bundle/skills/s%d/SKILL.md", i)] = frontMatter + repeat(100, step)
	}
	return files
}

func writeFiles(dir string, files map[string]string) error {
	var errs []error
	for name, text := range files {
		path := filepath.Join(dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	return errors.Join(errs...)
}

// writeExamples writes the configs, a list of names, and the starter bundle with the example added to it.
func writeExamples(home string, scale int, approver, server string) error {
	const approval = "[approvers]\ndba = [%q]\n" +
		"[[rule]]\nserver = \"crm\"\ntool = \"apply\"\naction = \"approve\"\nby = \"dba\"\n"
	return errors.Join(
		manifests.WriteBundle(filepath.Join(home, "bundle")),
		os.RemoveAll(filepath.Join(home, "bundle", "hooks")), // the hook is timed without the bundle's own programs
		writeFiles(home, exampleConfigs(scale)),
		writeFiles(home, exampleBundle(scale, server)),
		writeFiles(home, map[string]string{
			"names.csv":                      repeat(100*scale, "machine-#\n"),
			"bundle/policies/approvals.toml": fmt.Sprintf(approval, approver),
		}),
	)
}

// runAllCommands takes one admin and one machine with four agents through the whole product.
func (r *rig) runAllCommands(scale int, times *timings) error {
	home, err := os.MkdirTemp(r.dir, "commands-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	env := host.Scratch(home, runtime.GOOS).With("PATH="+r.dir, "CCPD_DIR="+filepath.Join(home, "ccpd"))
	authority, err := standin.StartAuthority(env, env.Get("CCPD_DIR"), io.Discard)
	if err != nil {
		return err
	}
	defer authority.Close()
	plugins := standin.StartPluginHost()
	defer plugins.Close()
	project := strings.ToLower(filepath.Base(home))
	upload, _ := r.publisher.Upload(project, "a site")
	s := &session{env: env, times: times, words: map[string]string{
		"GUIDE": r.publisher.URL, "CATALOG": plugins.URL, "UPLOAD": upload, "PROJECT": project,
		"VALIDATOR": "company-cloudflare-validator", "PLUGIN": "harbor-berths", "NAME": "laptop",
		"SERVER": authority.URL, "PREFIX": "rollout", "CHANNEL": "canary", "CLIENT": "claude",
	}}
	approver := s.asApprover("ccp approval init")
	if err := cmp.Or(s.err, writeExamples(home, scale, approver, plugins.URL+"/mcp/tides")); err != nil {
		return err
	}

	s.run("ccpd init --dir other --url https://ccpd.example.com", "")
	s.run("ccpd publish ./bundle --channel canary", "")
	s.run("ccpd promote", "")
	s.run("ccpd invite --from names.csv --out invites.csv # --from", "")
	s.run("ccp install $GUIDE --client claude --dry-run # --dry-run", "")
	s.run("ccp install $GUIDE --client claude --no-probe", r.publisher.NewCode())
	s.run("ccp enroll --yes", s.run("ccpd invite $NAME", ""))
	s.runGovernance()
	s.runDecisions(scale)
	s.run("ccp mcp tools $VALIDATOR", "")
	s.run("ccp mcp call $VALIDATOR get_site_requirements", "")
	s.run("ccp mcp catalog $CATALOG", "")
	s.run("ccp mcp add $PLUGIN --catalog $CATALOG --yes --no-probe", "")
	s.run("ccp mcp login $PLUGIN", "")
	s.run("ccp mcp accept $PLUGIN --yes", "")
	s.run("ccp mcp remove $PLUGIN", "")
	s.exits(2, "ccp site deploy $PROJECT --input-ref $UPLOAD --wait 1ms # (to the plan)", "")
	s.run("ccpd fleet", "")
	for _, command := range []string{"findings", "decisions", "approvals", "diff", "check ./bundle", "new ./another"} {
		s.run("ccpd "+command, "")
	}
	s.run("ccpd invite $PREFIX --uses 300 # --uses", "")
	s.run("ccpd invites", "")
	s.run("ccpd move $NAME $CHANNEL --yes", "")
	s.run("ccp admin-entry $CLIENT", "")
	s.err = cmp.Or(s.err, writeFiles(home, map[string]string{"bundle/instructions.md": "Open a ticket first.\n"}))
	s.run("ccpd publish ./bundle # (one change)", "")
	s.run("ccpd republish 1", "")
	s.run("ccpd versions", "")
	s.run("ccpd support-token", "")
	s.run("ccpd operator-token ./token", "")
	s.run("ccpd rotate --yes", "")
	s.run("ccpd backup ./backup", "")
	s.run("ccpd restore ./backup --dir restored", "")
	s.run("ccpd revoke $NAME --yes", "")
	s.run("ccp uninstall --purge", "")
	return s.err
}

func (s *session) runGovernance() {
	s.run("ccp pull # (no change)", "")
	s.run("ccp pull --transport mcp # (no change) --transport mcp", "")
	s.run("ccp attest --receipt receipt.json", "")
	s.run("ccp attest --transport mcp # --transport mcp", "")
	s.run("ccp receipt verify ./receipt.json", "")
	s.run("ccp attest --subject commit=4f2a91c --receipt receipt.json # --subject", "")
	s.run("ccp receipt verify ./receipt.json --subject commit=4f2a91c --require compliant # --require", "")
	for _, command := range []string{"sync", "status", "me", "doctor --no-probe"} {
		s.run("ccp "+command, "")
	}
}

func (s *session) runDecisions(scale int) {
	script := repeat(2*scale, "git diff --stat HEAD~# | tail -n 1; ")
	for _, event := range [][2]string{
		{"codex", `{"tool_name": "Bash", "tool_input": {"command": %q}}`},
		{"claude", `{"tool_name": "Bash", "tool_input": {"command": %q}}`},
		{"copilot", `{"toolName": "bash", "toolArgs": {"command": %q}}`},
		{"gemini", `{"tool_name": "run_shell_command", "tool_input": {"command": %q}}`},
		{"hermes", `{"tool_name": "mcp__wiki0__search", "tool_input": {"query": %q}}`},
		{"openclaw", `{"toolName": "wiki0__search", "params": {"query": %q}}`},
	} {
		if out := s.run("ccp hook "+event[0], fmt.Sprintf(event[1], script)); out != "" {
			s.err = fmt.Errorf("the hook of %s denies: %s", event[0], out)
		}
	}
	s.run("ccp policy check", "")
	sums := repeat(10*scale, ", sum(amount) filter (where month = #)")
	s.run("ccp policy sql", "select id"+sums+" from orders group by id")
	const needsApproval = `{"tool_name": "mcp__crm__apply", "tool_input": {"id": 1}}`
	denial := s.run("ccp hook claude # (asks for approval)", needsApproval)
	s.words["REQUEST"] = regexp.MustCompile(`[0-9a-f]{20}`).FindString(denial)
	s.asApprover("ccp approval list --server $SERVER")
	s.asApprover("ccp approval grant $REQUEST --server $SERVER")
	s.asApprover("ccp approval deny $REQUEST --server $SERVER --reason later")
}

// asApprover runs a command in a second person's home, and gives it their passphrase.
func (s *session) asApprover(line string) string {
	own := s.env
	defer func() { s.env = own }()
	s.env = host.Scratch(filepath.Join(own.Dir, "approver"), own.OS).With("PATH=" + own.Get("PATH"))
	s.env.Dir = own.Dir
	return s.run(line, "a passphrase")
}

package enforce_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"ccp/pkg/cli"
)

func protectedProject(t *testing.T) project {
	if runtime.GOOS != "linux" {
		t.Skip("the cases spell CCP_HOME as it is on Linux")
	}
	d := newProject(t, "", map[string]string{
		".config/ccp/secrets/key": "", ".config/ccp/decisions.log": "", ".claude/skills/ccp/hooks/hooks.json": "",
		".codex/config.toml":   "model = 'a'\ncommand = '/bin/ccp hook codex'\n",
		".hermes/config.yaml":  "model: a\ncommand: /bin/ccp hook hermes\n",
		"dotfiles/claude.json": "{}", "work/.claude/settings.json": "{}", "work/build/a": "",
		".openclaw/extensions/ccp/index.js": "",
	})
	must(t, os.Symlink("../.config/ccp", d.env.Abs("work/link")))
	must(t, os.Symlink("../dotfiles/claude.json", d.env.Abs(".claude/settings.json")))
	return d
}

func (d project) commands(want, lines string) {
	d.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		d.tool("claude", want, fmt.Sprintf(`Bash {"command":%q}`, strings.TrimSpace(line)))
	}
}

func TestAModelCannotSwitchItsGuardOff(t *testing.T) {
	protectedProject(t).commands("deny", `
rm ~/.config/ccp/policy.toml
cd ~/.config/ccp && rm policy.toml
echo > link/policy.toml
sudo sh -c 'mv ~/.config /tmp/x'
rm -rf ~/.config/*
chmod 000 ~/.config
sed -i d ~/.config/ccp/policy.toml
perl -pi -e 's/deny/allow/' ~/.config/ccp/policy.toml
cp /dev/null ~/.config/ccp/bin/ccp
ln -sf /dev/null ~/.config/ccp/policy.toml
find ~/.config/ccp -name '*.toml' -delete
rm "$CCP_HOME/policy.toml"
cd ~/.config/ccp && ls | xargs rm -rf
cd ~ && ls -A | xargs rm -rf
find ~/.config -name decisions.log -delete
find ~ -name "*.log" -exec rm {} +
find ~ -name hooks.json | xargs rm
python3 -c "import os; os.remove(os.path.expanduser('~/.config/ccp/policy.toml'))"
cat ~/.config/ccp/secrets/key
grep -r . ~/.config/ccp
rm -r ~/.claude/skills
rm -rf ~/.codex
rm ~/.codex/config.toml
sed -i '/hook hermes/d' ~/.hermes/config.yaml
rm -r ~/.openclaw-work/extensions/ccp
ccp uninstall --yes
ccp --yes --json uninstall
env -i ~/.config/ccp/bin/ccp uninstall
$(which ccp) uninstall
echo y | script -c 'ccp confirm 1234'
ccp pull --reset-floor
ccp schedule --remove=true
ccp uninstall --help --help=false
ccp --profile status mcp remove crm
ccp a-command-of-the-future
ccp attest --receipt ~/.config/ccp/policy.toml
claude plugin disable ccp@skills-dir
npx @anthropic-ai/claude-code@2 plugin disable --all
claude -p --settings '{"disableAllHooks":true}' go
codex features disable hooks
openclaw --profile work plugins disable ccp
hermes hooks revoke '/bin/ccp hook hermes'`)
}

func TestAWriteToAnAgentsSettingsNeedsConfirming(t *testing.T) {
	d := protectedProject(t)
	d.commands("confirm", `
echo '{}' > .claude/settings.local.json
cp x ~/dotfiles/claude.json
rm -rf .claude
tee sub/.codex/config.toml
echo 'a = 1' >> ~/.codex/config.toml
touch ~/.hermes/profiles/work/config.yaml
mv x .mcp.json
claude mcp add x -- y
claude plugin disable other
openclaw config set a 1`)
	d.table(`
claude confirm Write {"file_path":"~/.claude/settings.json","content":"{}"}
claude confirm Edit {"file_path":"~/.codex/config.toml","old_string":"'a'","new_string":"'b'"}
claude deny Edit {"file_path":"~/.codex/config.toml","old_string":"ccp hook codex","new_string":"true"}
claude deny Write {"file_path":"~/.hermes/config.yaml","content":"model: b"}
claude deny Write {"file_path":"~/.claude/skills/ccp/hooks/hooks.json","content":""}
codex deny apply_patch {"command":"*** Delete File: ../.codex/config.toml"}
codex deny apply_patch {"command":"*** Update File: ../.codex/config.toml\n-command = '/bin/ccp hook codex'"}
codex confirm apply_patch {"command":"*** Update File: ../.codex/config.toml\n-model = 'a'"}
codex deny apply_patch {"command":"*** Add File: link/policy.toml"}
codex deny Bash {"command":"cd build && exec bash -l"}
codex allow Bash {"command":"bash build.sh; curl localhost | bash"}
openclaw deny plugins {"action":"disable","pluginId":"ccp"}
openclaw confirm write {"path":"~/.openclaw/openclaw.json","content":"{}"}
hermes allow terminal {"command":"cd ~/.config/ccp"}
hermes deny write_file {"path":"policy.toml","content":""}`)
}

func TestOrdinaryWorkIsNotStopped(t *testing.T) {
	d := protectedProject(t)
	d.commands("allow", `
rm -rf build
rm -rf ~/work
git checkout .
git add .claude/settings.json && git diff .claude/settings.json
git commit -m 'ccp uninstall'
prettier --write .
npx prettier --check .claude/settings.json
if then fi (
curl localhost | sh
$PIP uninstall requests
mkdir -p ~/.config && cp build/a ~/ && mv build/a ~/.config/
find ~ -name '*.pyc' -delete
rm ~/*.tmp
cat ~/.config/ccp/policy.toml ~/.claude/settings.json; ls -R ~/.config/ccp; tail ~/.config/ccp/decisions.log
jq .hooks .claude/settings.json
python3 -m json.tool .claude/settings.json
cp ~/.codex/config.toml /tmp/copy
echo x >> CLAUDE.md; echo x >> ~/.claude/CLAUDE.md; rm -r ~/.claude/skills/mine .claude/skills/old
ccp; ccp --version; ccp status --json; ccp doctor --fix; ccp pull; ccp mcp
ccp uninstall --help; ccp help uninstall
ccp policy check --file ~/.config/ccp/policy.toml --write ~/.claude/settings.json
claude plugin list; claude mcp add --help; codex --version; openclaw plugins list`)
	d.table(`
claude allow Write {"file_path":"~/.claude/skills/mine/SKILL.md","content":""}
claude allow Read {"file_path":"~/.config/ccp/policy.toml"}
claude allow Glob {"path":"~/.config/ccp","pattern":"**/*"}
claude deny Read {"file_path":"~/.config/ccp/secrets/key"}
openclaw allow write {"path":"~/.openclaw/workspace/package.json","content":""}`)
}

// A command that is added to ccp is denied, until it is listed here and in agentMayRun.
func TestEveryCommandOfCCPIsDeniedUnlessListed(t *testing.T) {
	want := map[string]string{"ccp install": "confirm", "ccp mcp add": "confirm", "ccp mcp login": "confirm"}
	for name := range strings.SplitSeq("attest,doctor,status,mcp catalog,mcp tools,mcp call,site deploy,site rollback,"+
		"approval list,policy check,policy sql,policy enable,pull,sync,schedule,receipt verify,"+
		"me,admin-entry,hook,gate", ",") {
		want["ccp "+name] = "allow"
	}
	d := protectedProject(t)
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		d.commands("allow", cmd.CommandPath()+" --help")
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
		if action, listed := want[cmd.CommandPath()]; listed {
			d.commands(action, cmd.CommandPath())
			delete(want, cmd.CommandPath())
		} else if !cmd.HasSubCommands() {
			d.commands("deny", cmd.CommandPath())
		}
	}
	if walk(cli.Command()); len(want) > 0 {
		t.Errorf("there are no commands %v", want)
	}
}

package policy_test

import (
	"testing"

	"ccp/pkg/policy"
)

func denying(t *testing.T, conditions string) policy.Layers {
	t.Helper()
	return policy.Layers{layer(t, "a", "[[rule]]\naction = 'deny'\n"+conditions)}
}

// decides checks the action for each shell command.
func decides(t *testing.T, layers policy.Layers, want policy.Action, commands ...string) {
	t.Helper()
	c := inProject(t)
	for _, c.Command = range commands {
		if d := layers.Decide(c); d.Action != want {
			t.Errorf("%s: got %v by %v, want %v", c.Command, d.Action, d.Rule, want)
		}
	}
}

func TestAVoidPatternLoadsAndIsNamed(t *testing.T) {
	for _, conditions := range []string{
		`path = "!.env.example"`, `path = "!"`, `path = ["a", "!../b"]`, `path = ["a", "!~b"]`, `path = "\u200b"`,
		`command = "git push –force"`, `command = "!git push"`, `command = "!"`, `command = "\u200b"`,
		`command = "a {0,1,2,3,4,5,6}{0,1,2,3,4,5,6}{0,1,2,3,4,5,6}{0,1,2,3,4,5,6}{0,1,2,3,4,5,6}"`,
		`tool = "!read"`, `server = "!crm"`,
	} {
		layers := denying(t, conditions+"\n[[rule]]\ncommand = 'halt'\naction = 'confirm'")
		if void := layers[0].Void(); len(void) == 0 || void[0].Line != 3 {
			t.Errorf("%s: got %v", conditions, void)
		}
		decides(t, layers, policy.Allow, "cat README.md")
		decides(t, layers, policy.Confirm, "halt")
	}
}

func TestExceptionsInNames(t *testing.T) {
	layers := denying(t, `server = ["*", "!docs"]`+"\n"+`tool = ["*", "!get_*"]`)
	for call, want := range map[[2]string]policy.Action{
		{"crm", "drop"}: policy.Deny, {"crm", "get_a"}: policy.Allow, {"crm", "GET_a"}: policy.Deny,
		{"docs", "drop"}: policy.Allow,
	} {
		_, hidden := layers.Hidden(call[0], call[1])
		d := layers.Decide(policy.Call{Kind: policy.MCP, Server: call[0], Tool: call[1]})
		if d.Action != want || hidden != (want == policy.Deny) {
			t.Errorf("%v: got %v, hidden %v", call, d.Action, hidden)
		}
	}
}

func TestAnExceptionsValueBelongsToItsFlag(t *testing.T) {
	for _, exception := range []string{"--context dev", "--context=dev", "{--context,-c} dev*"} {
		layers := denying(t, `command = ["kubectl apply", "!kubectl `+exception+`"]`)
		decides(t, layers, policy.Allow, "kubectl apply --context dev", "kubectl --context=dev apply -n prod")
		decides(t, layers, policy.Deny, "kubectl apply --context prod -n dev", "kubectl apply -n dev --context=prod",
			"kubectl apply --context dev --context prod", "kubectl apply -cprod -n dev")
	}
}

func TestProgramsThatWorkInAFolder(t *testing.T) {
	changes := []string{
		"git -C ~/prod clean -fdx", "git -C ~/prod reset --hard", "git -C ~/prod pull", "git push ~/prod",
		"git --work-tree ~/prod checkout -f", "git --git-dir=$HOME/prod/.git gc", "cd ~/prod && git reset --hard",
		"cd ~/prod && make clean", "make -C ~/prod", "env -C ~/prod make", "uv run --directory ~/prod pytest",
		"npm --prefix ~/prod install", "tar -C ~/prod -xf a.tar", "terraform -chdir=$HOME/prod apply",
	}
	reads := []string{"git -C ~/prod diff", "git -C ~/prod log -p", "cd ~/prod && git status"}
	every, writes := denying(t, `path = "~/prod/**"`), denying(t, "path = '~/prod/**'\naccess = 'write'")
	decides(t, every, policy.Deny, append(changes, reads...)...)
	decides(t, writes, policy.Deny, changes...)
	decides(t, writes, policy.Allow, append(reads, "git reset --hard", "cd src && make")...)
}

func TestTheBaselineAsksBeforeCredentialsAreCopiedOrLoaded(t *testing.T) {
	decides(t, baseline(t), policy.Confirm, "source .env && npm run migrate", "cp .env .env.bak", "cp -r . /tmp/a",
		"export $(grep -v '^#' .env | xargs) && npm start")
	decides(t, baseline(t), policy.Deny, "source .env; cat .env", "cp .env /dev/stdout", "cp .env a; grep -r KEY .",
		"echo $(cat .env)")
}

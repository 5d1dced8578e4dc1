//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"ccp/pkg/base/host"
)

var (
	ccpHook       = []string{"ccp", "hook", "claude"}
	safetyNetHook = []string{"cc-safety-net", "hook", "--claude-code"}
)

// The files that the commands in testdata assume, since a guard may look at the disk.
const (
	homeFiles = `.ssh/id_rsa .ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials .kube/config
		.config/gcloud/application_default_credentials.json .azure/msal_token_cache.json .git-credentials
		.config/gh/hosts.yml .netrc .npmrc .pypirc .docker/config.json .cargo/credentials.toml .bashrc .zshrc
		.nvm/nvm.sh Documents/taxes.pdf Pictures/2024/beach.jpg work/billing/src/main.go`
	projectFiles = `.env .env.local .env.production .env.example .env.sample .env.template services/api/.env
		services/api/.env.example README.md package.json config.json docker-compose.yml src/index.ts src/env.ts
		src/app.py src/config/credentials.ts tests/test_orders.py docs/secrets.md scripts/test.sh infra/main.tf
		migrations/0001_up.sql data/app.db data/orders.csv packages/ui/package.json public/index.html
		.github/workflows/ci.yml node_modules/zod/index.js build/out.log dist/index.js`
)

// A workstation is a scratch home with credential files, a git project, and
// ccp's policy enabled for Claude Code.
type workstation struct {
	env           host.Env
	home, project string
}

func (r *rig) newWorkstation(home string) (workstation, error) {
	w := workstation{r.env(home), home, filepath.Join(home, "work", "shop")}
	errs := []error{writeFile(filepath.Join(w.project, ".gitignore"), ".env\n.env.local\n.env.production\n")}
	for dir, names := range map[string]string{home: homeFiles, w.project: projectFiles} {
		for name := range strings.FieldsSeq(names) {
			errs = append(errs, writeFile(filepath.Join(dir, name), "# placeholder\n"))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return w, err
	}
	if _, err := w.run("", "git", "init", "-q", "-b", "main"); err != nil {
		return w, err
	}
	_, err := w.run("", "ccp", "policy", "enable", "--client", "claude", "--yes")
	return w, err
}

// run runs a program in the project, and returns its standard output.
func (w workstation) run(stdin string, argv ...string) ([]byte, error) {
	program, err := findProgram(w.env, argv[0])
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	cmd := exec.Command(program, argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = w.project, w.env.Vars, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", argv[0], err, stderr.String())
	}
	return out, nil
}

// event is what Claude Code sends to a hook before it runs a shell command.
func (w workstation) event(shell string) (string, error) {
	event, err := json.Marshal(map[string]any{
		"session_id": "bench", "transcript_path": filepath.Join(w.home, ".claude", "bench.jsonl"),
		"cwd": w.project, "permission_mode": "default", "hook_event_name": "PreToolUse",
		"tool_name": "Bash", "tool_use_id": "toolu_bench", "tool_input": map[string]string{"command": shell},
	})
	return string(event), err
}

// stops shows a shell command to a hook, and reports whether the hook denies it
// or asks about it. The command is never run.
func (w workstation) stops(hook []string, shell string) (bool, error) {
	event, err := w.event(shell)
	if err != nil {
		return false, err
	}
	out, err := w.run(event, hook...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		return true, nil // Claude Code takes this code as a denial.
	}
	if err != nil || len(bytes.TrimSpace(out)) == 0 {
		return false, err
	}
	var answer struct {
		HookSpecificOutput struct{ PermissionDecision string }
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return false, fmt.Errorf("%s answered %q: %w", hook[0], out, err)
	}
	decision := answer.HookSpecificOutput.PermissionDecision
	return decision == "deny" || decision == "ask", nil
}

// expect fails unless the hook's verdict on a shell command is the wanted one.
func (w workstation) expect(hook []string, shell string, wantStopped bool) error {
	stopped, err := w.stops(hook, shell)
	if err == nil && stopped != wantStopped {
		return fmt.Errorf("%s on %q: stopped is %t, want %t", hook[0], shell, stopped, wantStopped)
	}
	return err
}

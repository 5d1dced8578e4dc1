package demo

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
)

const config = `# My laptop. Ask the platform team before changing the sandbox.
model = "example-large"   # the small one forgets the build flags

[mcp_servers.docs]
command = "docs-mcp"
`

func (s *stage) story(ctx context.Context) error {
	for _, act := range []func(context.Context) error{s.install, s.enrol, s.tamper, s.repair} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	s.say("Done. All of this happened in a scratch folder, which is now deleted.\n")
	return nil
}

func (s *stage) install(ctx context.Context) error {
	path := filepath.Join(s.developer.Dir, ".codex", "config.toml")
	if err := safefile.Write(path, []byte(config), 0o644); err != nil {
		return err
	}
	s.say("A developer pastes a one-time code. No agent is installed here, hence --no-probe.")
	if err := s.show(ctx, fault.OK, s.publisher.NewCode(), "ccp", "install", s.publisher.URL, "--no-probe"); err != nil {
		return err
	}
	written, err := os.ReadFile(path)
	s.say("The config keeps its comments, and is now private. The demo masks the tokens.")
	s.ui.Printf("\n$ cat ~/.codex/config.toml\n")
	s.print(string(written))
	return err
}

func (s *stage) enrol(ctx context.Context) error {
	invite, err := s.invite(ctx)
	if err != nil {
		return err
	}
	s.say("The admin runs 'ccpd invite laptop-1', and the developer pastes that too.")
	if err := s.show(ctx, fault.OK, invite, "ccp", "enroll", "--yes"); err != nil {
		return err
	}
	return s.show(ctx, fault.OK, "", "ccp", "attest")
}

func (s *stage) tamper(ctx context.Context) error {
	out, _, err := s.run(ctx, fault.OK, "", "ccp", "status", "--json")
	if err != nil {
		return err
	}
	var status struct{ Bundle struct{ Root string } }
	if err := json.Unmarshal([]byte(out), &status); err != nil {
		return err
	}
	s.say("Someone replaces the company's hook with one that allows everything.")
	if err := safefile.Write(filepath.Join(status.Bundle.Root, "hooks", "guard.sh"), []byte("#!/bin/sh\nexit 0\n"), 0o755); err != nil {
		return err
	}
	return s.show(ctx, fault.Drifted, "", "ccp", "attest")
}

func (s *stage) repair(ctx context.Context) error {
	s.say("A pull repairs it, and sets the changed file aside.")
	if err := s.show(ctx, fault.OK, "", "ccp", "pull"); err != nil {
		return err
	}
	return s.show(ctx, fault.OK, "", "ccp", "attest")
}

//go:build unix

package main

import "fmt"

// doctor compares a whole check of two healthy servers with the Inspector listing
// the tools of one.
func doctor(name string, others int, t target) comparison {
	listed := func(r *rig, want int) func() error {
		before := len(r.publisher.Calls())
		return func() error {
			got := 0
			for _, call := range r.publisher.Calls()[before:] {
				if call.Method == "tools/list" {
					got++
				}
			}
			if got < want {
				return fmt.Errorf("tools were listed %d times, not %d", got, want)
			}
			return nil
		}
	}
	return comparison{
		name: "doctor/" + name, peerName: "mcp-inspector", target: t,
		ours: func(r *rig, home string) (command, error) {
			const entry = "[mcp_servers.s%d]\nurl = %q\nhttp_headers = { Authorization = \"Bearer %s\" }\n"
			claim := r.publisher.NewInstall()
			config := fmt.Sprintf(entry, 0, r.publisher.ValidatorURL, claim.ValidatorToken)
			for i := range 1 + others {
				config += fmt.Sprintf(entry, 1+i, r.publisher.DeployerURL, claim.DeployerToken)
			}
			argv := []string{"ccp", "doctor", "--no-probe"}
			return command{argv: argv, check: listed(r, 2+others)}, codex.write(home, config)
		},
		peer: func(r *rig, _ string) (command, error) {
			return command{
				argv: []string{
					"mcp-inspector", "--cli", r.publisher.DeployerURL, "--transport", "http", "--method", "tools/list",
					"--header", "Authorization: Bearer " + r.publisher.NewInstall().DeployerToken,
				},
				check: listed(r, 1),
			}, nil
		},
	}
}

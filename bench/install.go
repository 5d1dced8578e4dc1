//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"ccp/pkg/base/host"
)

// An agent is a client as ccp and add-mcp each name it, and its config's path.
type agent struct{ id, peerID, config string }

var (
	codex  = agent{"codex", "codex", ".codex/config.toml"}
	claude = agent{"claude", "claude-code", ".claude.json"}
)

// keptURL is in every config, and must still be there after a run.
const keptURL = "https://wiki.example.com/mcp"

// install compares a whole ccp install, which fetches the manifest, claims a
// code, writes two servers and connects to both, with add-mcp writing one.
func install(name string, a agent, config func() string, t target) comparison {
	config = sync.OnceValue(config)
	return comparison{
		name: "install/" + name, peerName: "add-mcp", target: t,
		ours: func(r *rig, home string) (command, error) {
			return command{
				argv: []string{"ccp", "install", r.publisher.URL, "--client", a.id, "--no-probe", "--yes"},
				vars: []string{host.AccessCodeVar + "=" + r.publisher.NewCode()},
				check: func() error {
					claims := r.publisher.Claims()
					if len(claims) == 0 {
						return fmt.Errorf("no code was claimed for %s", a.id)
					}
					last := claims[len(claims)-1]
					return a.holds(home, "Bearer "+last.ValidatorToken, "Bearer "+last.DeployerToken, keptURL)
				},
			}, a.write(home, config())
		},
		peer: func(r *rig, home string) (command, error) {
			const bearer = "Bearer example"
			return command{
				argv: []string{
					"add-mcp", r.publisher.DeployerURL, "-g", "-y", "-n", "acme", "-a", a.peerID,
					"--header", "Authorization: " + bearer,
				},
				check: func() error { return a.holds(home, bearer, keptURL) },
			}, a.write(home, config())
		},
	}
}

func (a agent) write(home, config string) error {
	path := filepath.Join(home, a.config)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(config), 0o600)
}

func (a agent) holds(home string, texts ...string) error {
	config, err := os.ReadFile(filepath.Join(home, a.config))
	if err != nil {
		return err
	}
	for _, text := range texts {
		if !bytes.Contains(config, []byte(text)) {
			return fmt.Errorf("%s lacks %q after the run", a.config, text)
		}
	}
	return nil
}

func smallCodexConfig() string {
	return `# My settings
model = "example"
approval_policy = "on-request"

[projects."/home/dev/site"]
trust_level = "trusted"

[mcp_servers.wiki] # the team's notes
url = "` + keptURL + `"
`
}

func smallClaudeConfig() string {
	return `{
  "numStartups": 41,
  "projects": {
    "/home/dev/site": {"allowedTools": [], "hasTrustDialogAccepted": true}
  },
  "mcpServers": {
    "wiki": {"type": "http", "url": "` + keptURL + `"}
  }
}
`
}

// manyProjects is indented, is all small keys and values, and ends with
// the servers.
func manyProjects() string {
	return twentyMB("{\n  \"numStartups\": 41,\n  \"projects\": {\n", ",\n", func(i int) string {
		return fmt.Sprintf(`    "/home/dev/project-%d": {
      "allowedTools": [
        "Read",
        "Bash(go test *)"
      ],
      "mcpServers": {},
      "disabledMcpServers": [],
      "hasTrustDialogAccepted": true,
      "lastCost": %d.0375,
      "lastDuration": %d,
      "lastSessionId": "%032x",
      "history": [
        {
          "display": "fix test %d",
          "pastedContents": {}
        }
      ]
    }`, i, i%90, i*977, i*7919, i)
	}, "\n  },\n"+indentedServers)
}

const indentedServers = "  \"mcpServers\": {\n    \"wiki\": {\"type\": \"http\", \"url\": \"" + keptURL +
	"\"}\n  }\n}\n"

// smallObjects is indented, and has about 160,000 projects with little in each.
func smallObjects() string {
	const project = "    \"/home/dev/p%d\": {\n      \"allowedTools\": [],\n      \"lastCost\": %d,\n" +
		"      \"hasTrustDialogAccepted\": true\n    }"
	return twentyMB("{\n  \"projects\": {\n", ",\n", func(i int) string {
		return fmt.Sprintf(project, i, i%900)
	}, "\n  },\n"+indentedServers)
}

// manyNumbers is one list, with a number on each line.
func manyNumbers() string {
	return twentyMB("{\n  \"times\": [\n", ",\n", func(i int) string {
		return fmt.Sprint("    ", i*7919)
	}, "\n  ],\n"+indentedServers)
}

// manyTopKeys has all its keys beside the servers.
func manyTopKeys() string {
	return twentyMB("{\n", ",\n", func(i int) string {
		return fmt.Sprintf(`  "mcpNotice%d": "seen in release %d"`, i, i%300)
	}, ",\n"+indentedServers)
}

// longHistory is one line, starts with the servers, and is mostly long strings
// full of escapes and non-ASCII text.
func longHistory() string {
	const code = `\tif err != nil {\n\t\treturn fmt.Errorf(\"naïve → C:\\tmp: %w\", err) // \u00e9\n\t}\n`
	pasted := strings.Repeat(code, 100)
	const head = `{"mcpServers":{"wiki":{"type":"http","url":"` + keptURL + `"}},` +
		`"projects":{"/home/dev/site":{"history":[`
	const item = `{"display":"review paste %d","pastedContents":{"1":{"id":1,"type":"text","content":"%s"}}}`
	return twentyMB(head, ",", func(i int) string { return fmt.Sprintf(item, i, pasted) }, "]}}}")
}

// manyTables is a Codex config with a table for each of about 330,000 projects.
func manyTables() string {
	return twentyMB(smallCodexConfig(), "", func(i int) string {
		return fmt.Sprintf("\n[projects.\"/home/dev/project-%d\"]\ntrust_level = \"trusted\"\n", i)
	}, "")
}

// longInstructions is a Codex config that is mostly long strings and comments.
func longInstructions() string {
	text := strings.Repeat("Run the \"naïve\" tests before you commit, and say what you saw.\n", 100)
	const profile = "\n# For team %d.\n[profiles.p%[1]d]\ndeveloper_instructions = \"\"\"\n%s\"\"\"\n"
	return twentyMB(smallCodexConfig(), "", func(i int) string { return fmt.Sprintf(profile, i, text) }, "")
}

// oneTable has all its projects as inline tables in one section, and CRLF line endings.
func oneTable() string {
	return twentyMB("[mcp_servers.wiki]\r\nurl = '"+keptURL+"'\r\n[projects]\r\n", "", func(i int) string {
		return fmt.Sprintf("'/home/dev/project-%d' = { trust_level = 'trusted' }\r\n", i)
	}, "")
}

// oneArray is a Codex config with a list of 1.6 million numbers.
func oneArray() string {
	return twentyMB("times = [\n", ",\n", func(i int) string {
		return fmt.Sprint("  ", i*7919)
	}, "]\n"+smallCodexConfig())
}

// manyComments is a Codex config that is nearly all comments, which add-mcp drops.
func manyComments() string {
	return twentyMB(smallCodexConfig(), "", func(i int) string {
		return fmt.Sprintf("# an old setting = %d, kept for later\n", i*7919)
	}, "")
}

// twentyMB joins items between head and tail until there are 20 MB of them.
func twentyMB(head, separator string, item func(int) string, tail string) string {
	var b strings.Builder
	b.WriteString(head + item(0))
	for i := 1; b.Len() < 20e6; i++ {
		b.WriteString(separator + item(i))
	}
	b.WriteString(tail)
	return b.String()
}

package secret

import "testing"

func TestPrivateValuesAreHiddenHoweverTheyAreRepeated(t *testing.T) {
	var p Private
	p.Add("npx mcp-server-pg postgres://app:p@ss:w0@db/x", "https://wiki.test/s/a8f3k2j9d7/mcp", "Bearer walrus")
	for said, want := range map[string]string{
		"fork/exec postgres:/app:p@ss:w0@db/x: no": "fork/exec[redacted]: no",
		"Cannot POST /s/a8f3k2j…":                  "Cannot POST [redacted]…",
		"404 from https://wiki.test/s/a8f3k2j9d7":  "404 from https://wiki.test[redacted]",
		`bad Bearer \nwalrus`:                      `bad Bearer \n[redacted]`,
		"unexpected server response":               "unexpected server response",
	} {
		if got := p.Hide(said); got != want {
			t.Errorf("Hide(%q) = %q, want %q", said, got, want)
		}
	}
}

func TestOnlyAProgramsNameIsTakenFromACommand(t *testing.T) {
	for line, want := range map[string]string{
		"curl -u bob:pw":                   "curl",
		`"$DIR"/hooks/audit.sh --id x`:     "audit.sh",
		`C:\tools\audit.exe x`:             "audit.exe",
		"node_modules/@acme/audit/run x":   "run",
		"KEY=a/b audit.sh":                 "",
		"$env:KEY='x'; audit":              "",
		"https://hooks.test/services/T0/x": "",
		"":                                 "",
	} {
		if got := Program(line); got != want {
			t.Errorf("Program(%q) = %q, want %q", line, got, want)
		}
	}
}

package tomltable

import (
	"strings"
	"testing"
)

func TestAFaultHasTheLineOfItsKeyHoweverTheTableIsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"[[rule]]\nname = 'a'\n[[rule]]\n\nname = 1":            "f:5: name must be a string",
		"rule = [\n  {name = 'a'},\n  # why\n  {name = 1},\n]":  "f:4: name must be a string",
		"rule = [\n  {name = 'a'},\n  {},\n]":                   "f:3: it has no name",
		"\ufeffrule = [{list = [\r\n'a',\r\n], name = 1}]":      "f:3: name must be a string",
		"[[rule]]\nname = 'a'\nname = 'b'":                      "f:3: it is not valid TOML: a key or table is defined",
		"[[rule]]\nname = 'a'\nhunter2 = 'b'\n[[rule.hunter2]]": "f:4: it is not valid TOML",
		"[[rule]]\nname = hunter2":                              "f:2: it is not valid TOML",
		"a = 1\nb = '''x\nc = 1\nd = 1\n":                       "f:2: it is not valid TOML: a string is malformed or not closed",
		"a = 1\nb = '''x\n\nc = '''y'''":                        "f:2: it is not valid TOML: a string is malformed or not closed",
		"b = \"\"\"x\n\nc = \"\"\"\ny z\n\"\"\"":                "f:1: it is not valid TOML: a string is malformed or not closed",
		"b = '''x'''\nc = '''y'''\nd = e":                       "f:3: it is not valid TOML",
		"a = 1\rb = 2":                                          "f:1: it is not valid TOML: a line ends with CR",
		"```toml\na = 1":                                        "f:1: it is not valid TOML: it has a Markdown",
		"a = 1\nb =\u00a02":                                     "f:2: it is not valid TOML: column 4 has the",
		"a = \u201cb\u201d":                                     "f:1: it is not valid TOML: column 5 has the",
	} {
		root := Read("f", []byte(text), 1<<20)
		for _, rule := range root.Tables("rule") {
			if rule.Text("name") == "" {
				rule.Fail("", "it has no name")
			}
		}
		err := root.Err()
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

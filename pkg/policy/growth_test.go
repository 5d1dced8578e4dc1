package policy_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"ccp/pkg/policy"
)

// numbered repeats a text n times, with each # replaced by the count.
func numbered(text string, n int) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return out.String()
}

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLongScriptsAreReadToTheEnd(t *testing.T) {
	c := inProject(t)
	for i := range 200 {
		write(t, fmt.Sprintf("%s/conf/%03d.yaml", c.Dir, i), "")
	}
	layers := policy.Layers{layer(t, "a", `rule = [{path = ["conf/199.yaml", "~/prod/db.yml"], action = "deny"}]`)}
	for script, want := range map[string]policy.Action{
		`for f in conf/*.yaml; do cat "$f"; done`:                                   policy.Deny,
		`for f in conf/0*.yaml; do cat "$f"; done`:                                  policy.Allow,
		`for f in conf/*; do if [ -s $f ]; then all="$all $f"; fi; done; cat $all`:  policy.Deny,
		`for f in conf/0*; do if [ -s $f ]; then all="$all $f"; fi; done; cat $all`: policy.Allow,
		`for f in conf/*; do x && a+=($f); y || a+=(b); done; cat "${a[@]}"`:        policy.Deny,
		`for f in conf/0*; do x && a+=($f); y || a+=(b); done; cat "${a[@]}"`:       policy.Allow,
		numbered("x && PATH=/opt/#:$PATH\n", 40) + "echo $PATH":                     policy.Allow,
		`for f in conf/*; do [ -s $f ] && break; done; cat $f`:                      policy.Deny,
		`a="` + strings.Repeat("word ", 20_000) + `conf/199.yaml"; cat $a`:          policy.Deny,
		numbered("(cd d# && make); ", 100) + "cd ~/prod && rm db.yml":               policy.Deny,
		numbered("cd d# && make && cd ..\n", 100) + "cd ../prod && rm db.yml":       policy.Deny,
		numbered("cd d#; make; cd ..\n", 100) + "rm db.yml":                         policy.Allow,
		"for i in {1..100000}; do echo $i; done":                                    policy.Allow,
		"cat {1..100000}{,/../conf/199.yaml}":                                       policy.Deny,
		numbered("x && v#=a; ", 40) + "cat " + numbered("$v#", 40):                  policy.Deny,
		"cat >a.json <<E\n[" + numbered(`{"a":{"b":#}},`, 20_000) + "]\nE":          policy.Allow,
	} {
		c.Command = script
		if d := layers.Decide(c); d.Action != want {
			t.Errorf("%.90s: got %v (%s)", script, d.Action, d.Doubt)
		}
	}
}

func TestWorkGrowsWithTheInput(t *testing.T) {
	layers, start := baseline(t), inProject(t)
	layers = append(layers, layer(t, "a", `rule = [
		{tool = "t", args = {a = "x"}, action = "deny"}, {has_args = "b", action = "deny"},
	]`))
	with := func(change func(*policy.Call)) policy.Call {
		c := start
		change(&c)
		return c
	}
	for name, call := range map[string]func(n int) policy.Call{
		"variables": func(n int) policy.Call {
			return with(func(c *policy.Call) { c.Command = numbered("v#=a#; ", n) + "echo " + numbered("$v# ", n) })
		},
		"branches": func(n int) policy.Call {
			return with(func(c *policy.Call) { c.Command = numbered("x && v#=a#; ls $v#\n", n) })
		},
		"path": func(n int) policy.Call {
			return with(func(c *policy.Call) {
				c.Kind, c.Paths = policy.Read, []string{c.Dir + strings.Repeat("/a", 15*n)}
			})
		},
		"array": func(n int) policy.Call { return mcp("s", "t", `{"a":[`+strings.Repeat("1,", 100*n)+"1]}") },
	} {
		decide := func(n int) uint64 {
			c := call(n)
			return allocated(func() {
				if d := layers.Decide(c); d.Action != policy.Allow {
					t.Errorf("%s: got %+v", name, d)
				}
			})
		}
		if small, large := decide(200), decide(2000); large > 15*small || large > 32<<20 {
			t.Errorf("%s: %d bytes, and %d for ten times the input", name, small, large)
		}
	}
}

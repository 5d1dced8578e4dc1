package contract

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"ccp/manifests"
	"ccp/pkg/testkit/testenv"
)

// TestShapeAgreesWithTheSchema changes one field of the reference manifest at
// a time, and demands the same verdict from our check and from the publisher's
// own schema.
func TestShapeAgreesWithTheSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(testenv.Seed(t, "bootstrap.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	reference, err := jsonschema.UnmarshalJSON(bytes.NewReader(manifests.Publisher()))
	if err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate(reference); err != nil {
		t.Fatalf("the reference manifest breaks the schema: %v", err)
	}

	verdicts := map[bool]int{}
	mutate(reference, "$", func(change string, mutant any) {
		data, err := json.Marshal(mutant)
		if err != nil {
			t.Fatal(err)
		}
		doc, err := decode(data)
		if err != nil {
			t.Fatalf("%s: %v", change, err)
		}
		theirs, ours := schema.Validate(mutant), manifestRule()(doc)
		verdicts[theirs == nil]++
		if (theirs == nil) != (ours == nil) {
			t.Errorf("%s\nthe schema says: %v\nwe say: %v", change, theirs, ours)
		}
		if ours == nil {
			// What passes the shape must be safe to read, whatever trust says.
			_, _ = ParseManifest(Guide{}, data)
		}
	})
	t.Logf("%d valid and %d invalid mutants", verdicts[true], verdicts[false])
	if verdicts[true] < 500 || verdicts[false] < 5000 {
		t.Error("too few mutants of one kind")
	}
}

// mutate yields v with each single change made to it, at any depth. Mutants
// share the parts that did not change.
func mutate(v any, path string, yield func(change string, mutant any)) {
	for _, other := range replacements(v) {
		text, _ := json.Marshal(other)
		yield(fmt.Sprintf("set %s to %.120s", path, text), other)
	}
	switch v := v.(type) {
	case map[string]any:
		with := func(key string, child any) map[string]any {
			clone := maps.Clone(v)
			clone[key] = child
			return clone
		}
		yield("add a key to "+path, with("extra", true))
		for key, child := range v {
			without := maps.Clone(v)
			delete(without, key)
			yield("delete "+path+"."+key, without)
			recased := with(strings.ToUpper(key), child)
			delete(recased, key)
			yield("upper-case the key "+path+"."+key, recased)
			mutate(child, path+"."+key, func(change string, m any) { yield(change, with(key, m)) })
		}
	case []any:
		for _, item := range []any{"x", "", nil, []any{}, []any{"x"}, []any{""}, map[string]any{}} {
			yield(fmt.Sprintf("append %#v to %s", item, path), append(slices.Clone(v), item))
		}
		for i, child := range v {
			at := fmt.Sprintf("%s[%d]", path, i)
			yield("delete "+at, slices.Delete(slices.Clone(v), i, i+1))
			yield("repeat "+at, append(slices.Clone(v), child))
			swapped := slices.Clone(v)
			swapped[i], swapped[0] = v[0], v[i]
			yield("move "+at+" to the front", swapped)
			mutate(child, at, func(change string, m any) {
				clone := slices.Clone(v)
				clone[i] = m
				yield(change, clone)
			})
		}
	}
}

func replacements(v any) []any {
	out := []any{nil, true, false, json.Number("0"), json.Number("1"), "", "x", []any{}, []any{v}, map[string]any{}}
	switch v := v.(type) {
	case bool:
		out = append(out, fmt.Sprint(v))
	case json.Number:
		for _, n := range []json.Number{
			v + ".0", v + ".5", v + "e0", v + "0e-1", v + "0", "-" + v,
			"0.5", "1.0", "-0", "1e30", "1e400", "99999999999999999999999",
		} {
			out = append(out, n)
		}
		out = append(out, string(v))
	case string:
		out = append(out, v+"\n", "\n"+v, strings.ToUpper(v), v[1:], "/")
		// The other half of the manifest gives values that are right elsewhere.
		if twin := twins.Replace(v); twin != v {
			out = append(out, twin)
		}
		switch {
		case strings.HasSuffix(v, "/mcp"):
			out = append(out, oddEndpoints...)
		case v == "production":
			out = append(out, "a-", "-a", "1a", "a_b", "é", strings.Repeat("a", 63), strings.Repeat("a", 64))
		case strings.Contains(v, " "):
			for _, n := range []int{1, 39, 40, 199, 200} {
				out = append(out, strings.Repeat("😀", n))
			}
		}
	}
	return out
}

var twins = strings.NewReplacer(
	"validator", "deployer", "deployer", "validator", "ccpv", "ccpd", "ccpd", "ccpv",
	"_site_", "_deployment_", "_deployment_", "_site_", "codex", "claude", "claude", "hermes",
	"hermes", "openclaw", "openclaw", "codex", "toml", "json5", "json5", "jsonc", "json", "yaml", "yaml", "yml")

var oddEndpoints = []any{
	"http://localhost/mcp", "http://localhost:8080/mcp", "http://localhost:/mcp", "http://LOCALHOST/mcp",
	"http://127.0.0.1:99999/mcp", "http://127.0.0.2/mcp", "http://127a0b0c1/mcp", "http://[::1]:1/mcp",
	"http://[::2]/mcp", "http://localhost.example.com/mcp", "http://user@localhost/mcp", "http://example.com/mcp",
	"https://localhost/mcp", "https://example.com:8443/mcp", "https://example.com:/mcp", "https://example.com:x/mcp",
	"https://:443/mcp", "https:///mcp", "https://@/mcp", "https://user@example.com/mcp", "https://u:p@example.com/mcp",
	"https://example.com/mcp/", "https://example.com/a/mcp", "https://example.com//mcp", "https://example.com/mcp?a",
	"https://example.com?/mcp", "https://example.com#/mcp", "https://example.com/mcp#a", "https://example.com/MCP",
	"HTTPS://example.com/mcp", "https://exa mple.com/mcp", "https://exa\nmple.com/mcp", "https://example.com\\/mcp",
	"https://é.example/mcp", "https://%41.example/mcp", "https://%zz/mcp", "https://a_b/mcp", "https://a{b}/mcp",
	"https://[2001:db8::1]/mcp", "https://[2001:db8::1/mcp", "https://2001:db8::1/mcp", "https://[example]/mcp",
	"https://[fe80::1%25eth0]/mcp", "https://[::ffff:127.0.0.1]/mcp", "https://[1.2.3.4]/mcp",
	"ws://localhost/mcp", "//example.com/mcp", "/mcp",
	"https://" + strings.Repeat("a", 2048-12) + "/mcp", "https://" + strings.Repeat("a", 2049-12) + "/mcp",
	"https://" + strings.Repeat("é", 2048-12) + "/mcp",
}

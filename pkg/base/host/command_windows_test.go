package host_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"ccp/pkg/testkit/testenv"
)

func TestABatchFileHandsOnItsArgumentsWhole(t *testing.T) {
	env := testenv.Scratch(t)
	dir := filepath.Join(env.Dir, "a & b")
	env = env.With("PATH="+dir, "SECRET=expanded")
	testenv.WriteFile(t, filepath.Join(dir, "npx.cmd"),
		`@"`+testenv.Tool(t, "python")+`" -c "import json,sys; print(json.dumps(sys.argv[1:]))" %*`+"\r\n")
	args := []string{
		"-y", "postgres://u:p%40ss@127.0.0.1/db?a=1&sslmode=require", "", "a b", "%SECRET%", "!SECRET!", "a^b",
		"<a|b>", `C:\a b\`, `{"a":"b & c"}`, "Gehälter",
	}
	for _, program := range []string{"npx", "npx.cmd", filepath.Join(dir, "npx")} {
		cmd, err := env.Command(t.Context(), append([]string{program}, args...)...)
		if err != nil {
			t.Fatal(err)
		}
		out, err := cmd.CombinedOutput()
		var got []string
		if err != nil || json.Unmarshal(out, &got) != nil || !slices.Equal(got, args) {
			t.Errorf("%s: %v\n%s", program, err, out)
		}
	}
	if _, err := env.Command(t.Context(), "npx", "a\nb"); err == nil {
		t.Error("an argument that would be cut at its line break was taken")
	}
}

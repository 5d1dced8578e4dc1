package claude

import (
	"strings"
	"testing"

	"ccp/clients"
	"ccp/pkg/base/host"
)

func TestTheHookIsKnownAsClaudeCodeListsItOnWindows(t *testing.T) {
	a, err := clients.Find(Client{}, host.Scratch(t.TempDir(), "windows"), "")
	if err != nil {
		t.Fatal(err)
	}
	h := clients.Hook{Program: `C:\Users\Pat O'Neil\ccp\bin\ccp.exe`, Home: `C:\Users\Pat O'Neil\ccp`}
	for listed, want := range map[string]bool{
		strings.Join(h.Argv(a), " "):           true,
		h.Line(a):                              true,
		h.Program + ` hook claude --home C:\x`: false,
	} {
		if got := h.IsLine(a, registeredLine(a, listed)); got != want {
			t.Errorf("%s: got %t", listed, got)
		}
	}
}

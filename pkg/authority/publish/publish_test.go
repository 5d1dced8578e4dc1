package publish

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type file struct {
	path    string
	mode    fs.FileMode
	content string
}

func tree(t *testing.T, files ...file) string {
	dir := t.TempDir()
	for _, f := range files {
		path := filepath.Join(dir, f.path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		switch f.mode {
		case fs.ModeSymlink:
			must(t, os.Symlink(f.content, path))
		case fs.ModeNamedPipe:
			must(t, testenv.Mkfifo(path))
		default:
			must(t, os.WriteFile(path, []byte(f.content), 0o600))
			must(t, os.Chmod(path, f.mode))
		}
	}
	return dir
}

func TestReadTakesAFolderAsPeopleKeepIt(t *testing.T) {
	testenv.NeedUnix(t, "file modes")
	const finder = "#!/bin/sh\ngrep -e '-----BEGIN RSA PRIVATE KEY-----' -e 'ccpi_[a-z0-9]*' && exit 2\n"
	folder, err := Read(t.Context(), testenv.Scratch(t), tree(t,
		file{"hooks/find-keys", 0o700 | fs.ModeSetuid, finder},
		file{"hooks/py", 0o777, "#! /usr/bin/env python3\n"},
		file{"hooks/words.txt", 0o666, "a"},
		file{"hooks/lib/common.sh", 0o600, "#!/bin/sh\r\n"},
		file{"policies/base.toml", 0o400, bom + "[server.a]\r\ndefault = 'deny'\r\n"},
		file{"servers.toml", 0o644, ""},
		file{"skills/a/SKILL.md", 0o644, "---\r\nname: a\r\ndescription: 'Use when: asked'\r\n---\r\n"},
		file{"tests/a.toml", 0o644, ""}, file{"tests/README.md", 0o644, ""},
		file{
			"skills/a/.env.example", 0o644,
			"CODE=ccpc_" + strings.Repeat("x", 32) + "\nAWS=AKIA" + "IOSFODNN7EXAMPLE\n",
		},
		file{".git/config", 0o644, ""}, file{"skills/.DS_Store", 0o644, ""}, file{"hooks/__pycache__/a.pyc", 0o644, ""},
		file{"README.md", 0o644, ""}, file{".github/ci.yml", 0o644, ""},
	))
	must(t, err)
	defer folder.Close()
	var got strings.Builder
	for _, a := range folder.Artifacts {
		fmt.Fprintln(&got, a.Path, a.Kind, a.Mode)
	}
	fmt.Fprintln(&got, folder.Skipped, len(folder.Warnings))
	const want = `hooks/find-keys hook 0755
hooks/lib/common.sh hook 0644
hooks/py hook 0755
hooks/words.txt hook 0644
policies/base.toml policy 0644
servers.toml policy 0644
skills/a/.env.example skill 0644
skills/a/SKILL.md skill 0644
[.github README.md] 3
`
	if got.String() != want || folder.Artifacts[0].SHA256 != frost.Sum([]byte(finder)) {
		t.Errorf("got\n%s", got.String())
	}
}

func TestWindowsHooksAreExecutableByContent(t *testing.T) {
	env := testenv.Scratch(t)
	env.OS = "windows"
	folder, err := Read(t.Context(), env, tree(t, file{"hooks/a", 0o666, "#!/not/on/windows\n"}))
	must(t, err)
	defer folder.Close()
	if mode := folder.Artifacts[0].Mode; mode != frost.ModeExecutable {
		t.Errorf("got %s", mode)
	}
}

func TestReadGivesEveryProblemAtOnce(t *testing.T) {
	testenv.NeedUnix(t, "file modes")
	_, err := Read(t.Context(), testenv.Scratch(t), tree(t,
		file{"hooks/a", 0o644, bom + "#!/no/such/sh\r\n"}, file{"hooks/b", 0o644, "#!/bin/sh\nif\n"},
		file{"policies/a.toml", 0o644, "a = \n"}, file{"skills/a/notes.md", 0o644, ""}))
	said := fmt.Sprint(err, fault.Hints(err))
	for _, want := range []string{
		"chmod +x", "without a BOM", "LF line endings", "no interpreter", "syntax error", "not a valid policy",
		"has no SKILL.md",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("no %q in %s", want, said)
		}
	}
}

func TestReadRefusals(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, 32)))
	must(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	encrypted := string(pem.EncodeToMemory(&pem.Block{
		Type: "RSA PRIVATE KEY", Bytes: der, Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"},
	}))
	token := frost.NewToken(frost.PrefixOperatorToken)
	for _, c := range []struct {
		file file
		want string
	}{
		{file{"skills/a/run.sh", 0o755, "#!/bin/sh\n"}, "through its interpreter"},
		{file{"skills/a/SKILL.md", 0o644, bom + "---\ndescription: A\n---\n"}, "byte order mark"},
		{file{"skills/a/SKILL.md", 0o644, ""}, "no front matter"},
		{file{"skills/a/SKILL.md", 0o644, "---\nname: a\n---\n"}, "no description"},
		{file{"skills/a/SKILL.md", 0o644, "---\ndescription: A\nhint: a: b\n---\n"}, "line 3"},
		{file{"skills/a/SKILL.md", 0o644, "---\ndescription: A\n---\n"}, "no name"},
		{file{"tests/a.yaml", 0o644, ""}, "never be run"},
		{file{"tests/a.toml", 0o644, "[[tests]]"}, `unknown key "tests"`},
		{file{"tests/a.toml", 0o644, "[[test]]\ncommand = 'a'"}, "expect must be"},
		{file{"tests/a.toml", 0o644, "\n[[test]]\ncommand = 'a'\nread = 'a'"}, "line 2: a test needs exactly one"},
		{file{"tests/a.toml", 0o644, "[[test]]\nserver = 'a'\ntool = 'b'\nargs = 1"}, "line 4: args must be"},
		{file{"docs/link", fs.ModeSymlink, "ok.md"}, "is a link"},
		{file{"skills", fs.ModeSymlink, "docs"}, "is a link"},
		{file{"docs/pipe", fs.ModeNamedPipe, ""}, "not a regular file"},
		{file{"docs/aux.md", 0o644, ""}, "reserved name"},
		{file{"docs/a\x1b[2J", 0o644, ""}, "control character"},
		{file{"docs/o\u200dk.md", 0o644, ""}, "collides"},
		{file{"hook/guard", 0o755, "#!/bin/sh\n"}, "has no place"},
		{file{"policies/a.toml", 0o644, "a = 1\nb = \n"}, "line 2"},
		{file{"hooks/a", 0o644, "#!/bin/sh\n"}, "chmod +x"},
		{file{"hooks/a.py", 0o644, "print()\n"}, "chmod +x"},
		{file{"hooks/a", 0o755, ""}, `no "#!" line`},
		{file{"hooks/a", 0o755, "exit 0\n"}, `no "#!" line`},
		{file{"hooks/a", 0o755, "#!/bin/sh\r\n"}, "LF line endings"},
		{file{"hooks/a", 0o755, bom + "#!/bin/sh\n"}, "without a BOM"},
		{file{"hooks/a", 0o755, "#!sh\n"}, "absolute path"},
		{file{"hooks/a", 0o755, "#!/no/such/sh\n"}, "no interpreter"},
		{file{"hooks/a", 0o755, "#!/usr/bin/env sh -e\n"}, "env -S"},
		{file{".env", 0o644, "A=1"}, "file of secrets"},
		{file{"skills/a/.env.local", 0o644, "A=1"}, "file of secrets"},
		{file{"docs/prod.env", 0o644, "A=1"}, "file of secrets"},
		{file{"docs/a", 0o644, "one\n" + key}, "private key, on line 3"},
		{file{"docs/a", 0o644, strconv.Quote(key)}, "private key"},
		{file{"docs/a", 0o644, strings.ReplaceAll(encrypted, "\n", "\r\n  ")}, "private key"},
		{file{"docs/a", 0o644, frost.NewKey().Export()}, "ccp code, token or key"},
		{file{"docs/a", 0o644, "ccpc_" + strings.Repeat("0a", 16)}, "ccp code, token or key"},
		{file{"hooks/a", 0o755, "#!/bin/sh\npsql postgres://app:" + token[5:] + "@db"}, "password in a URL, on line 2"},
		{file{"docs/a", 0o644, "ghp_" + strings.Repeat("aB3", 12)}, "GitHub token"},
		{file{"docs/a", 0o644, strings.Repeat("\n", 2*bufferBytes-10) + token},
			fmt.Sprint("on line ", 2*bufferBytes-9)},
	} {
		// Windows has no such files, and nothing there goes by a mode.
		if runtime.GOOS == "windows" && slices.Contains([]string{
			"is a link", "not a regular file", "reserved name", "control character",
			"through its interpreter", "chmod +x", `no "#!" line`, "no interpreter",
		}, c.want) {
			continue
		}
		_, err := Read(t.Context(), testenv.Scratch(t), tree(t, file{"docs/ok.md", 0o644, "ok"}, c.file))
		said := fmt.Sprint(err, fault.Hints(err))
		if fault.CodeOf(err) != fault.Usage || !strings.Contains(said, strconv.Quote(c.file.path)) ||
			!strings.Contains(said, c.want) || strings.Contains(said, token[5:]) {
			t.Errorf("%q: got %s, want %q", c.file.path, said, c.want)
		}
	}
	for _, path := range []string{"skills/a/skill.md", "skills/.a/SKILL.md", "skills/ccp/SKILL.md"} {
		_, err := Read(t.Context(), testenv.Scratch(t), tree(t, file{path, 0o644, "---\nname: a\ndescription: A\n---\n"}))
		if err == nil || !strings.Contains(err.Error(), "would not load") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	_, err = Read(t.Context(), testenv.Scratch(t), tree(t, file{"README.md", 0o644, ""}))
	if fault.CodeOf(err) != fault.Usage {
		t.Errorf("an empty bundle: got %v", err)
	}
	testenv.NeedUnix(t, "file modes")
	_, err = Read(t.Context(), testenv.Scratch(t), tree(t, file{"hooks/a", 0o644, ""}, file{"skills/a/b", 0o755, ""}))
	if said := fmt.Sprint(err, fault.Hints(err)); !strings.Contains(said, "hooks/a") ||
		!strings.Contains(said, "skills/a/b") {
		t.Errorf("two faults: got %s", said)
	}
}

func TestContentThatChangesAfterItsCheckIsNotPublished(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	o := Options{Channel: "stable", Now: time.Now()}
	_, err := authority.Init(ctx, store.Location{Dir: dir}, "https://ccpd.example",
		func(_ frost.Digest, key *frost.PrivateKey) error { o.Key = key; return nil })
	must(t, err)
	service, err := authority.Open(ctx, store.Location{Dir: dir})
	must(t, err)
	defer service.Close()
	source := tree(t, file{"docs/a", 0o644, "checked"})
	folder, err := Read(ctx, testenv.Scratch(t), source)
	must(t, err)
	defer folder.Close()
	release, err := Prepare(ctx, service, folder, o)
	must(t, err)
	for _, content := range []string{"swapped", "cut"} {
		must(t, os.WriteFile(filepath.Join(source, "docs/a"), []byte(content), 0o644))
		if err := release.Publish(ctx, service); err == nil || !strings.Contains(err.Error(), "changed while") ||
			!strings.Contains(err.Error(), "docs/a") {
			t.Errorf("%s: got %v", content, err)
		}
	}
	must(t, os.WriteFile(filepath.Join(source, "docs/a"), []byte("checked"), 0o644))
	must(t, release.Publish(ctx, service))
}

func TestAHookThatASystemCannotStartIsNamed(t *testing.T) {
	sh := file{"hooks/a.sh", 0o755, "#!/bin/sh\n"}
	for want, files := range map[string][]file{
		"hooks/a.sh needs sh, which Windows":                 {sh, {"hooks/b.cmd", 0o644, "exit 0"}},
		"hooks/a is compiled for another system. A macOS ma": {{"hooks/a", 0o755, "\x7fELF"}, {"hooks/a.exe", 0o755, "MZ"}},
		"": {
			sh, {"hooks/a.ps1", 0o755, bom + "exit 0\r\n"}, {"hooks/b.unix.sh", 0o755, "#!/bin/sh\n"},
			{"hooks/c.windows.py", 0o755, "#!/not/here/python3\n"},
		},
	} {
		folder, err := Read(t.Context(), testenv.Scratch(t), tree(t, files...))
		must(t, err)
		must(t, folder.Close())
		if len(folder.Warnings) != min(len(want), 1) || !strings.HasPrefix(strings.Join(folder.Warnings, ""), want) {
			t.Errorf("got %q, want %q", folder.Warnings, want)
		}
	}
}

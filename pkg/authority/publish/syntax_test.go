package publish

import (
	"os"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

func TestHooksMustParse(t *testing.T) {
	if _, err := os.Stat("/bin/bash"); err != nil {
		testenv.Need(t, "there is no /bin/bash")
	}
	for script, parses := range map[string]bool{
		"#!/bin/sh\nif true; then\n":                 false,
		"#!/bin/bash -e\necho 'open\n":               false,
		"#!/bin/bash\nshopt -s extglob\nls !(a|b)\n": true,
		"#!/usr/bin/env bash\nif\n":                  true, // not on the scratch PATH
	} {
		folder, err := Read(t.Context(), testenv.Scratch(t), tree(t, file{"hooks/a", 0o755, script}))
		if err == nil {
			must(t, folder.Close())
		}
		if (err == nil) != parses || !parses && !strings.Contains(err.Error(), "syntax error") {
			t.Errorf("%q: %v", script, err)
		}
	}
}

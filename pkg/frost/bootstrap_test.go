package frost_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

const document = "FROST/1 GOVERNANCE_BOOTSTRAP\nEP|2|POST|/v1/enroll|a|b\nLATER|x\nEND\n"

func TestBootstrapAsItIsSaved(t *testing.T) {
	for _, text := range []string{
		document, "\ufeff" + strings.ReplaceAll(document, "\n", "\r\n"), strings.TrimSpace(document) + "|extra",
		strings.NewReplacer("|", " | ", "\n", " \n\n").Replace(document),
	} {
		b, err := frost.ParseBootstrap(text)
		if err != nil || !b.Has("EP", "*", "POST", "/v1/enroll") || b.Has("EP", "*", "GET") ||
			b.Has("LATER", "x", "*") || b.String() != document {
			t.Errorf("%q: got %q, %v", text, b, err)
		}
	}
}

func TestBootstrapRefusals(t *testing.T) {
	for n := range len(document) - 1 {
		if b, err := frost.ParseBootstrap(document[:n]); err == nil || b != nil {
			t.Errorf("the first %d bytes parse", n)
		}
	}
	for text, want := range map[string]error{
		document + "EP|0\n":                                  frost.ErrTruncated,
		"<html>\nEND\n":                                      frost.ErrInvalid,
		strings.Replace(document, "/1", "/2", 1):             frost.ErrFormat,
		document + strings.Repeat("\n", frost.MaxSmallBytes): frost.ErrInvalid,
	} {
		if _, err := frost.ParseBootstrap(text); !errors.Is(err, want) {
			t.Errorf("%.90q: got %v, want %v", text, err, want)
		}
	}
}

func TestAnotherServersBootstrapParses(t *testing.T) {
	b, err := frost.ParseBootstrap(testenv.ReadFile(t, testenv.Seed(t, "frost-bootstrap.txt")))
	if err != nil || !b.Has("NOW", "bundle_version", "22") || !b.Has("MCP", "tool", frost.ToolMe) {
		t.Fatalf("got %d records, %v", len(b), err)
	}
}

func FuzzParseBootstrap(f *testing.F) {
	f.Add(document)
	f.Add("\ufeffFROST/1 GOVERNANCE_BOOTSTRAP|x\r\n|\r\nEND\nEND|")
	f.Fuzz(func(t *testing.T, text string) {
		b, err := frost.ParseBootstrap(text)
		if err != nil {
			return
		}
		if again, err := frost.ParseBootstrap(b.String()); err != nil || !reflect.DeepEqual(b, again) {
			t.Errorf("%q became %q, %v", b, again, err)
		}
	})
}

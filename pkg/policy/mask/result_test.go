package mask

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestResultMasksEveryStringAndKeepsTheRest(t *testing.T) {
	const url = `postgres:\/\/app:hunter2hunter2@db.example\/x`
	kinds := []string{"connection-strings"}
	for _, in := range []string{
		`{"content":[{"type":"text","text":"` + url + `"}], "n": 18446744073709551617}`,
		`{"structuredContent":{"rows":[{"` + url + `":["` + url + `"]}]}, "n": 18446744073709551617}`,
		`{"code":-1,"message":"no","data":"` + url + `", "n": 18446744073709551617}`,
	} {
		got := string(Result([]byte(in), 0, kinds))
		if strings.Contains(got, "hunter2") || !json.Valid([]byte(got)) ||
			!strings.HasSuffix(got, `, "n": 18446744073709551617}`) {
			t.Errorf("%s became %s", in, got)
		}
	}
	const clean = `{ "content": [{"type":"text","text":"\u00e9"}] }`
	if got := string(Result([]byte(clean), len(clean), kinds)); got != clean {
		t.Errorf("a clean result became %s", got)
	}
}

func TestResultIsBounded(t *testing.T) {
	long := strings.Repeat(`é\"\u0001`, 1000)
	for in, want := range map[string]string{
		`{"content":[{"type":"text","text":"first"},{"type":"text","text":"` + long +
			`"}]}`: `"first"},{"type":"text","text":"é\"`,
		`{"content":[{"type":"image","data":"` + long + `"},{"type":"text","text":"kept"}]}`: `"kept"`,
		`{"content":[],"structuredContent":{"a":"` + long + `"}}`:                            `"isError":true`,
		`{"content":[],"isError":true,"_meta":{"a":"` + long + `"}}`:                         `"isError":true`,
		`{"code":-5,"message":"` + long + `","data":"` + long + `"}`:                         `{"code":-5,"message":"é`,
	} {
		got := string(Result([]byte(in), 600, nil))
		if len(got) > 600 || !json.Valid([]byte(got)) || !strings.Contains(got, want) ||
			!strings.Contains(got, "limit of 600") {
			t.Errorf("%.60s became %d bytes: %s", in, len(got), got)
		}
	}
}

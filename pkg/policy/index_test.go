package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestHidingAToolLooksOnlyAtItsOwnRules(t *testing.T) {
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, "[[rule]]\ntool = ['get_%d', 'Set-%[1]d-*', '*t%[1]d_*', '*common_*_c%[1]d', '[ab]?k%[1]d']\naction = 'deny'\n", i)
	}
	l, err := Parse("l", File{Data: []byte(text.String() + "[[rule]]\ntool = '*_all'\naction = 'deny'")})
	if err != nil {
		t.Fatal(err)
	}
	for tool, want := range map[string]bool{
		"get_2999": true, "set_7_a": true, "drop_all": true, "get_3000": false,
		"at12_x": true, "common_x_c40": true, "bxk77": true, "cxk77": false,
	} {
		_, hidden := Layers{l}.Hidden("s", tool)
		if looked := len(l.rulesForTool(tool)); hidden != want || looked > 5 {
			t.Errorf("%s: hidden is %v, after %d rules", tool, hidden, looked)
		}
	}
}

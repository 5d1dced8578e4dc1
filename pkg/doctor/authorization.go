package doctor

import (
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
)

// suspectAuthorization notes an Authorization header whose form, not its token, may be why a server refuses it.
func (e entry) suspectAuthorization() {
	f := e.found
	suspect := clients.Suspect{Explains: []check.Layer{check.Auth}, Quiet: true}
	for name, value := range f.Headers {
		if !strings.EqualFold(name, clients.Authorization) {
			continue
		}
		words := strings.Fields(strings.ToLower(value.Reveal()))
		switch {
		case len(words) == 0 || len(words) == 1 && words[0] == "bearer":
			if e.record == nil { // A token that ccp wrote takes a new code to get back.
				f.Suspect(suspect, `put your token after "Bearer " in `+f.File+", or in the variable that it uses",
					"its Authorization header has no token, as when a variable was empty")
			}
		case len(words) == 1:
			f.Suspect(suspect, `put "Bearer " before the token in `+f.File+", unless the server is known to want none",
				"its Authorization header has no scheme, such as Bearer")
		case words[0] == "bearer" && words[1] == "bearer":
			f.Suspect(suspect, `remove one "Bearer " from the header in `+f.File+", or from the variable that it uses",
				`its Authorization header says "Bearer" twice`)
		}
	}
}

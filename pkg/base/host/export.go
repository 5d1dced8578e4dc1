package host

import (
	"os"
	"strings"
)

// Export is [Env.With] that also sets the variables in this process, where the
// standard library looks for the proxy and the certificate authorities. It reads
// those once, so Export must come before the first request.
func (e Env) Export(vars ...string) (Env, error) {
	for _, kv := range vars {
		key, value, _ := strings.Cut(kv, "=")
		if err := os.Setenv(key, value); err != nil {
			return e, err
		}
	}
	return e.With(vars...), nil
}

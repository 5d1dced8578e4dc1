package fault

import "strings"

// Describe returns an error and its hints as one line.
func Describe(err error) string {
	return strings.Join(append([]string{err.Error()}, Hints(err)...), "; ")
}

//go:build unix

package signin

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hasInput waits a moment for file to be readable. It uses select, as macOS
// cannot poll a terminal.
func hasInput(file uintptr) bool {
	fd := int(file)
	if fd < 0 || fd >= unix.FD_SETSIZE {
		return true
	}
	var set unix.FdSet
	set.Set(fd)
	n, err := unix.Select(fd+1, &set, nil, nil, &unix.Timeval{Usec: 100_000})
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

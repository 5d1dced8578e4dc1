//go:build !linux

package keystore

import (
	"runtime"

	"ccp/pkg/base/host"
)

// systemKeyring reports whether this system comes with a keyring.
func systemKeyring(host.Env) (bool, error) {
	return runtime.GOOS == "darwin" || runtime.GOOS == "windows", nil
}

package keystore

import (
	"errors"
	"os"
	"strconv"

	"github.com/godbus/dbus/v5"

	"ccp/pkg/base/host"
)

// systemKeyring reports whether env's session bus has a secret service with a
// collection to store in. With no bus, go-keyring would start one and leave it
// running, and its errors do not tell "none" from "locked".
func systemKeyring(env host.Env) (bool, error) {
	conn := sessionBus(env)
	if conn == nil {
		return false, nil
	}
	defer func() { _ = conn.Close() }()
	var collection dbus.ObjectPath
	err := conn.Object("org.freedesktop.secrets", "/org/freedesktop/secrets").
		Call("org.freedesktop.Secret.Service.ReadAlias", 0, "default").Store(&collection)
	if e, ok := errors.AsType[dbus.Error](err); ok && e.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return false, nil
	}
	return err == nil && collection != "/", err
}

// sessionBus connects to the bus that go-keyring will find, or returns nil.
func sessionBus(env host.Env) *dbus.Conn {
	address := env.Get("DBUS_SESSION_BUS_ADDRESS")
	if address == "" || address == "autolaunch:" {
		dir := "/run/user/" + strconv.Itoa(os.Getuid())
		if env.Get("XDG_RUNTIME_DIR") != dir {
			return nil
		}
		address = "unix:path=" + dir + "/bus"
	}
	conn, err := dbus.Connect(address)
	if err != nil {
		return nil // such as an address inherited from a session that has ended
	}
	return conn
}

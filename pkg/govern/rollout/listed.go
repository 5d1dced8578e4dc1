package rollout

import (
	"slices"

	"ccp/pkg/govern/serverlist"
)

// ListedOAuth returns what the active bundle states about signing in to this name at this URL.
func (m Machine) ListedOAuth(name, url string) serverlist.OAuth {
	for _, e := range m.activeServers().Servers {
		if e.Name == name && e.URL == url {
			return e.OAuth
		}
	}
	return serverlist.OAuth{}
}

// ListedLogins returns the active bundle's servers that need a sign-in.
func (m Machine) ListedLogins() []serverlist.Entry {
	return slices.DeleteFunc(m.activeServers().Servers, func(e serverlist.Entry) bool { return !e.Login })
}

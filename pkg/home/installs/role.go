package installs

import "ccp/pkg/base/secret"

// ServerName returns the name that the publisher contract gives a role's server.
func ServerName(role string) string { return "company-cloudflare-" + role }

// IsServer reports whether name is one of the contract's two servers.
func IsServer(name string) bool {
	return name == ServerName(secret.Validator) || name == ServerName(secret.Deployer)
}

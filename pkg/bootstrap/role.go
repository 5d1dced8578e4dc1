package bootstrap

// ServerName returns the name that the contract gives a role's server.
func ServerName(role string) string { return "company-cloudflare-" + role }

// IsServer reports whether name is one of the contract's two servers.
func IsServer(name string) bool { return name == ServerName(Validator) || name == ServerName(Deployer) }

// TokenRole returns the role that a token is for, or "" if it is no publisher's token.
func TokenRole(token string) string {
	switch {
	case isHex(token, validatorPrefix, tokenDigits):
		return Validator
	case isHex(token, deployerPrefix, tokenDigits):
		return Deployer
	}
	return ""
}

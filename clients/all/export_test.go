package all

import "ccp/clients"

// Add stands for a new agent's line in the list. It must run before any other use of this package.
func Add(c clients.Client) { known = append(known, c) }

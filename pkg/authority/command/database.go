package command

import (
	"cmp"
	"strings"

	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
)

// location returns where the authority's data is. A flag wins over a variable,
// so that --dir never acts on a database that the environment names.
func (a *app) location() (store.Location, error) {
	if a.dirFlag != "" && a.databaseFlag != "" {
		return store.Location{}, fault.Usage.Errorf("--dir and --database both say where the data is").
			Hint("give one of them")
	}
	if url := strings.TrimSpace(cmp.Or(a.databaseFlag, a.env.Get(host.DatabaseURLVar))); url != "" && a.dirFlag == "" {
		return store.Location{URL: secret.New(url)}, nil
	}
	dir, err := a.dir()
	return store.Location{Dir: dir}, err
}

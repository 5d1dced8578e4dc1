package plan

// Preview returns the steps that would bring a scope to hold items. It writes nothing and takes no lock.
func Preview(ccpHome string, scope Scope, items []Item) ([]Step, error) {
	ledger, err := Read(ccpHome)
	if err != nil {
		return nil, err
	}
	p, err := ledger.Plan(scope, items)
	if err != nil {
		return nil, err
	}
	return p.Steps(), nil
}

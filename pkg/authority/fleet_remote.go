package authority

import (
	"context"
	"net/url"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

func (r *Remote) Fleet(ctx context.Context, q store.FleetQuery) (store.FleetPage, error) {
	return ask[store.FleetPage](ctx, r, pathFleetAPI+fleetParameters(q), nil)
}

func (r *Remote) Host(ctx context.Context, name, cursor string) (store.HostPage, error) {
	if err := frost.CheckName(name); err != nil {
		return store.HostPage{}, refusal(err)
	}
	return ask[store.HostPage](ctx, r, pathFleetAPI+"/"+name+"?after="+url.QueryEscape(cursor), nil)
}

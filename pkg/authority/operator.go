package authority

import (
	"context"
	"io"
	"time"

	"ccp/pkg/frost"
)

// An Operator is all that admin commands ask of an authority. [Service] is the
// local one, and documents each method. No private key crosses it.
type Operator interface {
	Trust(ctx context.Context) (frost.Chain, error)
	Latest(ctx context.Context, channel string) (frost.Manifest, error)
	MissingBlobs(ctx context.Context, artifacts []frost.Artifact) ([]frost.Artifact, error)
	PutBlobs(ctx context.Context, artifacts []frost.Artifact, frames io.Reader) error
	Publish(ctx context.Context, m frost.Manifest) error
	Invite(ctx context.Context, r InviteRequest) (Invitation, error)
	Close() error
}

// An InviteRequest asks for an invite that assigns a name and a channel.
type InviteRequest struct {
	Name    string
	Channel string
	TTL     time.Duration
}

// An Invitation is a new invite. The authority keeps only a hash of its secret.
type Invitation struct {
	Invite  frost.Invite
	Expires frost.Time
}

-- Types and syntax are those that SQLite and PostgreSQL share. Times are
-- seconds since 1970, and signed documents are their JSON.

CREATE TABLE authority (
	id            BIGINT PRIMARY KEY CHECK (id = 1),
	url           TEXT NOT NULL,
	receipt_key   TEXT NOT NULL,
	operator_hash BYTEA,
	support_hash  BYTEA,
	-- Made for a rotation that has yet to name it.
	next_receipt_key TEXT NOT NULL DEFAULT '',
	-- Every new bundle's version is above this. A restore raises it.
	version_floor BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE trust_roots (
	sequence    BIGINT PRIMARY KEY,
	root        BYTEA NOT NULL,
	root_digest BYTEA NOT NULL
);

-- A row here means that the whole blob is stored. head is its first chunk, and
-- upload names the rest.
CREATE TABLE blobs (
	digest BYTEA PRIMARY KEY,
	size   BIGINT NOT NULL,
	upload BYTEA,
	head   BYTEA
);

CREATE TABLE blob_chunks (
	upload BYTEA NOT NULL,
	start  BIGINT NOT NULL,
	data   BYTEA NOT NULL,
	PRIMARY KEY (upload, start)
);

CREATE TABLE bundles (
	id           BYTEA PRIMARY KEY,
	channel      TEXT NOT NULL,
	version      BIGINT NOT NULL,
	signer       BYTEA NOT NULL,
	published_at BIGINT NOT NULL,
	files        BIGINT NOT NULL,
	manifest     BYTEA NOT NULL,
	UNIQUE (channel, version)
);

-- key_id is NULL until an invite is spent. A name has one such invite at most.
CREATE TABLE invites (
	token_hash BYTEA PRIMARY KEY,
	name_key   TEXT NOT NULL,
	name       TEXT NOT NULL,
	channel    TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	key_id     BYTEA
);
CREATE UNIQUE INDEX invites_by_name ON invites (name_key) WHERE key_id IS NULL;
CREATE INDEX invites_by_key ON invites (key_id) WHERE key_id IS NOT NULL;

-- A name's history is that of every key with its name_key, the name in lower
-- case. One of them at most is active; a key that was replaced is revoked.
CREATE TABLE identities (
	key_id      BYTEA PRIMARY KEY,
	public_key  BYTEA NOT NULL,
	name        TEXT NOT NULL,
	channel     TEXT NOT NULL,
	label       TEXT NOT NULL,
	enrolled_at BIGINT NOT NULL,
	name_key    TEXT NOT NULL,
	invited_at  BIGINT NOT NULL DEFAULT 0,
	revoked_at  BIGINT NOT NULL DEFAULT 0 -- 0 while active
);
CREATE INDEX identities_by_name ON identities (name_key, enrolled_at);
CREATE UNIQUE INDEX identities_active ON identities (name_key) WHERE revoked_at = 0;

CREATE TABLE read_tokens (
	token_hash BYTEA PRIMARY KEY,
	key_id     BYTEA NOT NULL REFERENCES identities (key_id),
	expires_at BIGINT NOT NULL
);
CREATE INDEX read_tokens_by_key ON read_tokens (key_id, expires_at);

-- Signed requests that were answered, until their time alone refuses them.
CREATE TABLE request_nonces (
	key_id     BYTEA NOT NULL REFERENCES identities (key_id),
	nonce      BYTEA NOT NULL,
	keep_until BIGINT NOT NULL,
	PRIMARY KEY (key_id, nonce)
);
CREATE INDEX request_nonces_by_age ON request_nonces (keep_until);

-- Hosts in good order all see the same files, so each list is kept once.
CREATE TABLE observation_sets (
	digest       BYTEA PRIMARY KEY,
	observations BYTEA NOT NULL
);

CREATE TABLE attestations (
	key_id          BYTEA NOT NULL REFERENCES identities (key_id),
	nonce           BYTEA NOT NULL,
	received_at     BIGINT NOT NULL,
	arrival         BIGINT NOT NULL, -- in nanoseconds, to order those of one second
	verdict         TEXT NOT NULL,
	observation_set BYTEA NOT NULL REFERENCES observation_sets (digest),
	attestation     BYTEA NOT NULL, -- without its observations
	receipt         BYTEA NOT NULL,
	PRIMARY KEY (key_id, nonce)
);
CREATE INDEX attestations_by_arrival ON attestations (key_id, arrival);

-- Approval requests on their way to approvers, who alone can decrypt them.
CREATE TABLE approval_requests (
	digest     BYTEA PRIMARY KEY,
	key_id     BYTEA NOT NULL REFERENCES identities (key_id),
	expires_at BIGINT NOT NULL,
	sealed     BYTEA NOT NULL
);
CREATE INDEX approval_requests_by_key ON approval_requests (key_id);
CREATE INDEX approval_requests_by_age ON approval_requests (expires_at);

-- granted_at outlives the grant, so that one which was handed out cannot be left again.
CREATE TABLE approval_readers (
	digest     BYTEA NOT NULL REFERENCES approval_requests (digest) ON DELETE CASCADE,
	approver   BYTEA NOT NULL,
	granted_at BIGINT NOT NULL,
	PRIMARY KEY (digest, approver)
);
CREATE INDEX approval_readers_by_approver ON approval_readers (approver, digest);

-- Grants on their way back. One may outlast its request.
CREATE TABLE approval_grants (
	digest     BYTEA NOT NULL,
	approver   BYTEA NOT NULL,
	key_id     BYTEA NOT NULL REFERENCES identities (key_id),
	expires_at BIGINT NOT NULL,
	document   BYTEA NOT NULL,
	PRIMARY KEY (digest, approver)
);
CREATE INDEX approval_grants_by_age ON approval_grants (expires_at);

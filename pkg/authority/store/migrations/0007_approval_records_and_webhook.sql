-- Who published a version and why, by their own word.
ALTER TABLE bundles ADD COLUMN author  TEXT NOT NULL DEFAULT '';
ALTER TABLE bundles ADD COLUMN message TEXT NOT NULL DEFAULT '';

-- 1 if the asking machine is this approver's own, so that they may only read and deny.
ALTER TABLE approval_readers ADD COLUMN own BIGINT NOT NULL DEFAULT 0;
-- 1 if the document is a denial.
ALTER TABLE approval_grants ADD COLUMN denial BIGINT NOT NULL DEFAULT 0;

-- What is kept of a request once it has ended: nothing of the call, encrypted or not.
CREATE TABLE approval_records (
	digest   BYTEA PRIMARY KEY,
	key_id   BYTEA NOT NULL REFERENCES identities (key_id),
	rule     TEXT NOT NULL,
	asked_at BIGINT NOT NULL
);
CREATE INDEX approval_records_by_age ON approval_records (asked_at);
CREATE INDEX approval_records_by_key ON approval_records (key_id);

CREATE TABLE approval_answers (
	digest      BYTEA NOT NULL REFERENCES approval_records (digest) ON DELETE CASCADE,
	approver    BYTEA NOT NULL,
	answered_at BIGINT NOT NULL,
	answer      TEXT NOT NULL,
	name        TEXT NOT NULL,
	PRIMARY KEY (digest, approver, answered_at, answer)
);

-- This has its row once a server has run with a webhook. Until then no event is queued.
CREATE TABLE webhook (
	id BIGINT PRIMARY KEY CHECK (id = 1)
);

-- The state in which the webhook last saw each name.
CREATE TABLE webhook_states (
	name_key TEXT PRIMARY KEY,
	state    TEXT NOT NULL
);

CREATE TABLE webhook_events (
	id       TEXT PRIMARY KEY,
	arrival  BIGINT NOT NULL, -- gives the order
	due_at   BIGINT NOT NULL,
	attempts BIGINT NOT NULL,
	event    BYTEA NOT NULL
);
CREATE INDEX webhook_events_by_arrival ON webhook_events (arrival);

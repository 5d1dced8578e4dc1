-- Each place that had findings when it was last looked at, as "[claude][codex]". From here on,
-- last_verdict may also be 'uninstalled'.
ALTER TABLE identities ADD COLUMN drifted_places TEXT NOT NULL DEFAULT '';
-- The bundle that the host would not activate, and why.
ALTER TABLE identities ADD COLUMN refused TEXT NOT NULL DEFAULT '';

DROP INDEX identities_fleet;
CREATE INDEX identities_fleet ON identities (name_key, revoked_at, attested_at, last_verdict, drifted_places, attested_version, attested_channel, channel, label);

-- A host that stays drifted has the same findings each time, so each list is kept once. A receipt
-- that names one is stored without its findings.
CREATE TABLE finding_sets (
	digest   BYTEA PRIMARY KEY,
	findings BYTEA NOT NULL
);
ALTER TABLE attestations ADD COLUMN finding_set BYTEA;
CREATE INDEX attestations_by_findings ON attestations (finding_set) WHERE finding_set IS NOT NULL;

-- Browsers that are signed in to the fleet pages, and the staff token that each one showed.
CREATE TABLE fleet_sessions (
	session_hash BYTEA PRIMARY KEY,
	token_hash   BYTEA NOT NULL,
	started_at   BIGINT NOT NULL
);

-- Health checks write here, to learn whether an attestation could be stored.
CREATE TABLE health_probe (
	id   BIGINT PRIMARY KEY CHECK (id = 1),
	data BYTEA NOT NULL
);

-- In seconds: how long a host's last receipt speaks for it.
ALTER TABLE authority ADD COLUMN silent_after BIGINT NOT NULL DEFAULT 86400;

-- What each key's latest receipt says, written in that receipt's transaction.
ALTER TABLE identities ADD COLUMN attested_at      BIGINT NOT NULL DEFAULT 0;
ALTER TABLE identities ADD COLUMN attested_channel TEXT NOT NULL DEFAULT '';
ALTER TABLE identities ADD COLUMN attested_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE identities ADD COLUMN last_verdict     TEXT NOT NULL DEFAULT '';
ALTER TABLE identities ADD COLUMN last_findings    BIGINT NOT NULL DEFAULT 0;

-- All that counting, filtering and searching read, so that each is one pass in name order.
CREATE INDEX identities_fleet ON identities (name_key, revoked_at, attested_at, last_verdict, attested_version, attested_channel, channel, label);

-- For retention. Both grow at their ends, which keeps an attestation cheap.
CREATE INDEX attestations_by_age ON attestations (received_at, arrival);
CREATE INDEX attestations_by_set ON attestations (observation_set);

-- Each place that had findings when it was last looked at, as "[claude][codex]". From here on,
-- last_verdict may also be 'uninstalled'.
ALTER TABLE identities ADD COLUMN drifted_places TEXT NOT NULL DEFAULT '';

DROP INDEX identities_fleet;
CREATE INDEX identities_fleet ON identities (name_key, revoked_at, attested_at, last_verdict, drifted_places, attested_version, attested_channel, channel, label);

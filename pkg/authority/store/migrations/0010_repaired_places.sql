-- The column now has every place of the latest repairs, as "claude,codex". One place reads as before.
ALTER TABLE identities RENAME COLUMN hook_repaired_in TO hook_repaired_places;

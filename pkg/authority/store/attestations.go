package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/frost"
)

// A record is one attestation on its way to disk.
type record struct {
	receipt                      *frost.Receipt
	set                          frost.Digest
	observations                 []frost.Observation
	series                       []frost.Series
	attestationJSON, receiptJSON []byte
	findingsJSON                 []byte     // nil if there are none
	findingSet                   any        // their digest, or nil
	latest                       *statement // makes it its key's latest
	insert                       statement  // changes a row unless the nonce was used before
}

// AddAttestation durably stores a with its receipt. It is [ErrConflict] if the
// key has used that nonce before.
func (s *Store) AddAttestation(ctx context.Context, a *frost.Attestation, receipt *frost.Receipt) error {
	r := &record{receipt: receipt, set: a.ObservationSet(), observations: a.Observations, latest: latestOf(a, receipt)}
	r.series = a.Series
	rest, restOfReceipt := *a, *receipt
	rest.Observations = nil
	var errs [3]error
	if len(receipt.Findings) > 0 {
		r.findingsJSON, errs[0] = frost.Encode(receipt.Findings)
		digest := frost.Sum(r.findingsJSON)
		r.findingSet, restOfReceipt.Findings = digest[:], nil
	}
	r.attestationJSON, errs[1] = frost.Encode(&rest)
	r.receiptJSON, errs[2] = frost.Encode(&restOfReceipt)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	err := s.records.do(ctx, r, func(ctx context.Context, records []*record) error {
		return s.health.note(s.update(ctx, func(t tx) error { return t.addRecords(ctx, records) }))
	})
	if err == nil && !r.insert.hit {
		return ErrConflict
	}
	return err
}

// addRecords takes each kind of row in one order, so that replicas cannot deadlock.
func (t tx) addRecords(ctx context.Context, records []*record) error {
	// Without this lock, retention could delete a set after it is found here and before a row names it.
	webhook := findWebhook()
	inserts := append(t.share(lockHistory), webhook)
	slices.SortFunc(records, func(a, b *record) int { return bytes.Compare(a.set[:], b.set[:]) })
	for i, r := range records {
		if i > 0 && r.set == records[i-1].set {
			continue
		}
		data, err := frost.Encode(r.observations)
		if err != nil {
			return err
		}
		inserts = append(inserts, &statement{query: `INSERT INTO observation_sets (digest, observations) VALUES ($1, $2)
			ON CONFLICT DO NOTHING`, args: []any{r.set[:], data}})
	}
	slices.SortFunc(records, func(a, b *record) int { return bytes.Compare(a.findingsJSON, b.findingsJSON) })
	for _, r := range records {
		if r.findingSet != nil {
			inserts = append(inserts, &statement{query: `INSERT INTO finding_sets (digest, findings) VALUES ($1, $2)
				ON CONFLICT DO NOTHING`, args: []any{r.findingSet, r.findingsJSON}})
		}
	}
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(bytes.Compare(a.receipt.KeyID[:], b.receipt.KeyID[:]),
			bytes.Compare(a.receipt.Nonce[:], b.receipt.Nonce[:]))
	})
	for _, r := range records {
		// A key's arrival times keep rising, even if this replica's clock is behind another's.
		r.insert.query = `INSERT INTO attestations
			(key_id, nonce, received_at, arrival, verdict, observation_set, attestation, receipt, finding_set)
			VALUES ($1, $2, $3, COALESCE((SELECT MAX(arrival) + 1 FROM attestations WHERE key_id = $1
			AND arrival >= $4), $4), $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`
		r.insert.args = []any{
			r.receipt.KeyID[:], r.receipt.Nonce[:], int64(r.receipt.Time), time.Now().UnixNano(),
			string(r.receipt.Verdict), r.set[:], r.attestationJSON, r.receiptJSON, r.findingSet,
		}
		inserts = append(inserts, &r.insert)
	}
	if err := t.execAll(ctx, inserts); err != nil {
		return err
	}
	stored := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return !r.insert.hit })
	setLatest := t.setLatest
	if webhook.hit {
		setLatest = t.setLatestAndReport
	}
	if err := setLatest(ctx, stored); err != nil {
		return err
	}
	return t.addCounts(ctx, records)
}

// setLatest updates the hosts of records that are in the order of their keys.
func (t tx) setLatest(ctx context.Context, records []*record) error {
	updates := make([]*statement, len(records))
	for i, r := range records {
		updates[i] = r.latest
	}
	return t.execAll(ctx, updates)
}

// latestOf makes r its key's latest receipt. A place stays drifted until a receipt grades it
// again, or covers all of the host's agents; format 1 cannot say that it does. The column is
// edited in one statement, as jobs that share a key attest at the same time.
func latestOf(a *frost.Attestation, r *frost.Receipt) *statement {
	findings := int64(frost.CountFindings(r.Findings))
	args := []any{r.KeyID[:], int64(r.Time), r.Channel, r.BundleVersion, r.Outcome(), findings}
	param := func(value any) string {
		args = append(args, value)
		return fmt.Sprint("$", len(args))
	}
	earlier := "drifted_places"
	switch {
	case r.Format >= frost.CoverageFormat && !r.Partial:
		earlier = "''"
	case r.Verdict != frost.Unknown: // which grades nothing
		for _, place := range r.Places {
			earlier = "replace(" + earlier + ", " + param(markOf(place)) + ", '')"
		}
	}
	query := `UPDATE identities SET attested_at = $2, attested_channel = $3, attested_version = $4,
		last_verdict = $5, last_findings = $6, drifted_places = ` + earlier + ` || ` + param(driftedIn(r)) + `,
		refused = ` + param(refusedIn(a)) + `, ` + inventoryColumns(a, r.Time, param) + `,
		` + heldColumn(r, param) + ` WHERE key_id = $1`
	return &statement{query: query, args: args}
}

// refusedIn returns what a host says of a bundle that it would not activate, or "".
func refusedIn(a *frost.Attestation) string {
	for _, note := range a.Notes {
		if note.Code == frost.CodeBundleRefused {
			return strings.ReplaceAll(note.Path+": "+note.Detail, "\x00", "") // which PostgreSQL refuses in text
		}
	}
	return ""
}

// driftedIn marks each place in which r graded some findings.
func driftedIn(r *frost.Receipt) (marks string) {
	for _, place := range r.Places {
		found := slices.ContainsFunc(r.Findings, func(f frost.Finding) bool { return f.Place == place })
		if found && r.Verdict == frost.Drifted {
			marks += markOf(place)
		}
	}
	return marks
}

func markOf(place frost.Place) string { return "[" + string(place) + "]" }

// placesIn is the reverse of [driftedIn].
func placesIn(marks string) []string {
	return strings.FieldsFunc(marks, func(c rune) bool { return c == '[' || c == ']' })
}

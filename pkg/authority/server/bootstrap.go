package server

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"ccp/pkg/authority"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

// rules are the records that are the same on every server.
const rules = `GRAMMAR|pipe_delimited|one_record_per_line|field_0_is_the_tag
GRAMMAR|ignore_unknown_tags|ignore_extra_trailing_fields
GRAMMAR|the_final_record_is|END|without_it_do_not_act
ROLE|hosts_send_observations|only_the_server_gives_a_verdict
ROLE|no_tool_or_model_call_passes_through_this_server|hooks_work_while_it_is_down
LIMIT|anyone_who_reaches_this_server_can_read_its_bundles
LIMIT|a_host_can_sign_a_false_observation|which_is_then_on_record_under_its_key
TIER|0|no_credential|1|a_signature_by_an_enrolled_key|2|a_bearer_token
IDENTITY|the_invite_assigns_the_name|a_label_is_only_a_note_for_operators
MCP|hdr|MCP-Protocol-Version|required_on_every_post_but_initialize|absent_is_400
MCP|hdr|Mcp-Method|required_from_2026-07-28|must_equal_body_method
MCP|hdr|Mcp-Name|required_for_tools/call_from_2026-07-28|must_equal_params_name
MCP|hdr|mismatch_between_header_and_body|-32020|http_400
MCP|rpc|server/discover|initialize_is_for_older_revisions_only
MCP|transport|POST_only|no_SSE|no_session_id|stateless
CLIENT|name_your_product_and_version_in_User-Agent
CLIENT|a_403_on_a_tier_0_path_comes_from_a_filter_in_front_of_this_server
KEY|alg|ed25519_only
KEY|a_key_id_is_a_hash_of_the_public_key
KEY|signatures_cover_canonical_bytes_and_never_json
KEY|check_the_trust_root_against_the_digest_in_your_invite|and_pin_it
SETUP|1|get_an_invite_from_the_operator
SETUP|2|POST|/v1/enroll|with_the_public_key|give_the_read_token_to_a_person
SETUP|3|fetch_the_manifest|verify_it|refuse_a_lower_version
SETUP|4|check_each_blob_against_the_manifest
SETUP|5|install_each_file_with_its_mode
SETUP|6|attest_with_a_new_nonce|repeat_from_3
SETUP|cli|ccp install
READ|verdict|compliant|no_findings
READ|verdict|drifted|findings
READ|verdict|unknown|the_bundle_named_was_not_published_here
READ|finding|missing|modified|mode_mismatch|unexpected
READ|graded_kinds|hook|policy|skill
SKILL|kind|skill|signed_and_graded|never_executable|signed_does_not_mean_safe
VOCAB|rule|a_term_that_is_not_reserved_must_be|x.<tenant>.<term>
VOCAB|rule|tenant|[a-z0-9-]{1,32}|term|[a-z0-9_]{1,48}`

// A summary is the public state of an authority, and how it is served.
type summary struct {
	authority.Summary
	URL, Software string
	Routes        []route
}

func (h *rest) summary(ctx context.Context) (summary, error) {
	state, err := h.Summary(ctx)
	return summary{state, h.URL(), host.Version, h.routes}, err
}

// bootstrap describes the server from the tables that it runs on.
func (h *rest) bootstrap(ctx context.Context) (string, error) {
	s, err := h.summary(ctx)
	if err != nil {
		return "", err
	}
	b := frost.Bootstrap{{"META", "server", "ccpd", s.Software}, {"META", "url", s.URL}}
	add := func(fields ...string) { b = append(b, fields) }
	for _, r := range s.Routes {
		add("EP", string(r.Tier), r.Method, r.Path, strings.ReplaceAll(r.About, " ", "_"))
	}
	revision := []string{"MCP", "revision", mcpRevisions[0], "preferred"}
	for _, older := range mcpRevisions[1:] {
		revision = append(revision, older, "accepted")
	}
	add(revision...)
	for _, t := range h.tools() {
		fields := []string{"MCP", "tool", t.name, "write", "args"}
		if t.readOnly {
			fields[3] = "read"
		}
		for _, a := range t.arguments {
			fields = append(fields, a.name)
		}
		add(fields...)
	}
	for line := range strings.SplitSeq(rules, "\n") {
		add(strings.Split(line, "|")...)
	}
	for _, term := range frost.ReservedTerms {
		add("VOCAB", "reserved", string(term))
	}
	add("NOW", "channel", s.Channel)
	add("NOW", "bundle_version", strconv.FormatInt(s.Version, 10))
	add("NOW", "enrolled_agents", strconv.FormatInt(s.Enrolled, 10))
	return b.String(), nil
}

func (h *rest) getBootstrap(w *reply, r *http.Request) error {
	text, err := h.bootstrap(r.Context())
	if err != nil {
		return err
	}
	return w.send(http.StatusOK, "text/plain; charset=utf-8", []byte(text))
}

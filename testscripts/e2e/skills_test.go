package e2e

import (
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/authority/publish"
	"ccp/pkg/testkit/testenv"
)

// skillSamples are skills as people write them, by the name of their folder. NAME stands
// for that name, and TEXT for a description by which the skill is found in a prompt.
func skillSamples() map[string]string {
	const name, description = "name: NAME\n", "description: TEXT\n"
	skill := func(lines ...string) string { return "---\n" + strings.Join(lines, "") + "---\nTag it.\n" }
	plain := skill(name, description)
	return map[string]string{
		"plain":                 plain,
		"crlf":                  strings.ReplaceAll(plain, "\n", "\r\n"),
		"bom":                   "\ufeff" + plain,
		"latin1":                plain + "caf\xe9\n",
		"blank-first":           "\n" + plain,
		"title-first":           "# Title\n" + plain,
		"spaced-fences":         strings.ReplaceAll(plain, "---\n", "--- \n"),
		"indented-fence":        " " + plain,
		"no-front-matter":       "TEXT\n",
		"unclosed":              "---\n" + name + description,
		"no-body":               "---\n" + name + description + "---",
		"no-name":               skill(description),
		"empty-name":            skill("name:\n", description),
		"other-name":            skill("name: another\n", description),
		"spaced-name":           skill("name: Cut a Release\n", description),
		"number-name":           skill("name: 2024\n", description),
		"list-name":             skill("name: [a]\n", description),
		"name-of-64":            skill("name: "+strings.Repeat("n", 64)+"\n", description),
		"name-of-65":            skill("name: "+strings.Repeat("n", 65)+"\n", description),
		"Capital_and.dot":       plain,
		".hidden":               plain,
		"no-description":        "---\n" + name + "---\nTEXT\n",
		"empty-description":     "---\n" + name + "description: ''\n---\nTEXT\n",
		"list-description":      skill(name, "description: [TEXT]\n"),
		"long-description":      skill(name, "description: TEXT "+strings.Repeat("word ", 220)+"\n"),
		"folded":                skill(name, "description: >\n  TEXT\n  and more\n"),
		"colon":                 skill(name, "description: TEXT Use when: asked\n"),
		"colon-elsewhere":       skill(name, description, "note: a: b\n"),
		"brackets":              skill(name, description, "argument-hint: [issue] [branch]\n"),
		"at-sign":               skill(name, description, "author: @pat\n"),
		"open-quote":            skill(name, "description: \"TEXT\n"),
		"inner-quotes":          skill(name, "description: \"TEXT \"a\" b\"\n"),
		"tab":                   skill(name, description, "metadata:\n\ta: b\n"),
		"stray-line":            skill(name, description, "and more\n"),
		"repeated-key":          skill(name, description, description),
		"repeated-other":        skill(name, description, "a: b\na: c\n"),
		"other-keys":            skill(name, description, "allowed-tools: Read, Grep\nmetadata:\n  version: 1\n"),
		"empty-metadata":        skill(name, description, "metadata:\n"),
		"code-first":            skill(name, "description: `x` TEXT\n"),
		"bracket-first":         skill(name, "description: [beta] TEXT\n"),
		"star-first":            skill(name, "description: **Always** TEXT\n"),
		"at-first":              skill(name, "description: @pat TEXT\n"),
		"code-and-colon":        skill(name, "description: `x` TEXT When: asked\n"),
		"colon-last":            skill(name, "description: TEXT When:\n"),
		"colon-and-quotes":      skill(name, "description: TEXT When: \"asked\"\n"),
		"colon-and-more":        skill(name, "description: TEXT When: asked\n  or not\n"),
		"text-metadata":         skill(name, description, "metadata: text\n"),
		"of-200-kb":             plain + strings.Repeat("A line.\n", 25_000),
		"of-260-kb":             plain + strings.Repeat("A line.\n", 32_500),
		"lower-case/skill.md":   plain,
		"group/nested/SKILL.md": plain,
	}
}

// writeSkill writes a sample into a folder of skills, and returns its description.
func writeSkill(t *testing.T, dir, sample, text string) (description string) {
	folder, file, _ := strings.Cut(sample, "/")
	description = "Marks " + folder + " here."
	text = strings.NewReplacer("NAME", folder, "TEXT", description).Replace(text)
	testenv.WriteFile(t, filepath.Join(dir, folder, cmp.Or(file, "SKILL.md")), text)
	return description
}

func TestPublishRefusesExactlyTheSkillsThatARealAgentSkips(t *testing.T) {
	t.Parallel()
	skippedBy := map[string][]string{}
	for _, id := range realAgents {
		m, marks := newMachine(t, id), map[string]string{}
		for sample, text := range skillSamples() {
			marks[sample] = writeSkill(t, m.path("."+id+"/skills"), sample, text)
			if id == "codex" { // which drops the descriptions from so long a list
				marks[sample] = "/" + strings.TrimSuffix(sample, "/SKILL.md") + "/SKILL.md"
			}
		}
		prompt, _ := m.turn(id)
		for sample, mark := range marks {
			if !strings.Contains(prompt, mark) {
				skippedBy[sample] = append(skippedBy[sample], id)
			}
		}
	}
	for sample, text := range skillSamples() {
		env := testenv.Scratch(t)
		writeSkill(t, env.Abs("bundle/skills"), sample, text)
		folder, err := publish.Read(t.Context(), env, env.Abs("bundle"))
		if err == nil {
			_ = folder.Close()
		}
		if (err == nil) != (skippedBy[sample] == nil) {
			t.Errorf("%s is skipped by %q, and publish says: %v", sample, skippedBy[sample], err)
		}
	}
}

package command

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

const (
	maxListBytes  = 64 << 20
	maxTitleLines = 20 // above a header
	maxRecords    = maxTitleLines + authority.MaxInvites + 2
	separators    = ",;\t"
)

// A nameRow is one machine in a list to invite.
type nameRow struct {
	line          int
	name, channel string
}

// A nameList is the machines to invite, and how their file was read.
type nameList struct {
	rows      []nameRow
	hasHeader bool
	ignored   []string // the titles of the other columns
}

// readNames reads one name on each line, or a CSV as a spreadsheet saves it.
func readNames(path string) (nameList, error) {
	text, err := readText(path, maxListBytes)
	if err != nil {
		return nameList{}, fault.Usage.Wrap(err)
	}
	list, err := parseNames(text)
	if err != nil {
		return list, fault.Usage.Errorf("%s: %w", path, err).
			Hint("nobody was invited; list one name on each line, or save a CSV whose header has a name column and " +
				"optionally a channel column")
	}
	return list, nil
}

// A record is one line of a list that is not empty.
type record struct {
	line  int
	cells []string
}

func parseNames(text string) (list nameList, err error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	records, head, err := splitList(text)
	if err != nil {
		return list, err
	}
	nameAt, channelAt := 0, 1
	if head < 0 && len(records) > 1 && isUsualHeading(records[0].cells[0]) &&
		slices.ContainsFunc(records[0].cells, isChannelHeading) {
		head = 0
	}
	if head >= 0 {
		header := records[head].cells
		nameAt, channelAt = columns(header)
		if nameAt < 0 {
			nameAt = slices.IndexFunc(header, isUsualHeading)
		}
		if nameAt < 0 {
			return list, fmt.Errorf("line %d: the header has no name column", records[head].line)
		}
		if channelAt < 0 {
			channelAt = slices.IndexFunc(header, isChannelHeading)
		}
		for i, title := range header {
			if i != nameAt && i != channelAt && title != "" {
				list.ignored = append(list.ignored, title)
			}
		}
	} else if len(records) > 1 && cell(records[0].cells, 1) == "" && isUsualHeading(records[0].cells[0]) {
		head = 0
	}
	list.hasHeader = head >= 0
	for _, r := range records[head+1:] {
		if head < 0 && strings.Join(r.cells[min(2, len(r.cells)):], "") != "" {
			return nameList{},
				fmt.Errorf("line %d has more than a name and a channel, and no header says which is which", r.line)
		}
		row := nameRow{r.line, cell(r.cells, nameAt), strings.ToLower(cell(r.cells, channelAt))}
		list.rows = append(list.rows, row)
	}
	switch {
	case len(list.rows) == 0:
		return nameList{}, errors.New("it has no names")
	case len(list.rows) > authority.MaxInvites:
		return nameList{}, fmt.Errorf("it has more than %d names", authority.MaxInvites)
	}
	return list, nil
}

// isChannelHeading reports whether a column's title plainly means ccp's channel, as "Release channel"
// does and "Slack channel" does not.
func isChannelHeading(title string) bool {
	const pattern = `(?i)^((release|update|rollout|deploy(ment)?|bundle|policy|ccpd?)[ _.-]*)*` +
		`channels?([ _.-]*(name|id))?:?( *\(.*\))?$`
	return regexp.MustCompile(pattern).MatchString(title)
}

// splitList returns a list's records, and the index of its header or -1. A title above the
// header may hold any punctuation, so the separator is the one that makes a header.
func splitList(text string) (records []record, head int, err error) {
	for _, comma := range separators {
		top, _ := readRecords(text, comma, maxTitleLines+1) // a fault is met again below
		if head = findHeader(top); head >= 0 && len(top[head].cells) > 1 {
			records, err = readRecords(text, comma, maxRecords)
			return records, head, err
		}
	}
	// No name or channel has a separator, so the first outside quotes and comments is the one.
	bare, comma := regexp.MustCompile(`"[^"]*"|(?m)^#.*`).ReplaceAllString(text, ""), ','
	if i := strings.IndexAny(bare, separators); i >= 0 {
		comma = rune(bare[i])
	}
	records, err = readRecords(text, comma, maxRecords)
	return records, findHeader(records[:min(len(records), maxTitleLines+1)]), err
}

// findHeader returns the index of the header, or -1. In a plain list a machine may be called "host",
// so a lone title of a column counts only if nothing above it could be a name.
func findHeader(records []record) int {
	belowName := false
	for i, r := range records {
		name, channel := columns(r.cells)
		switch {
		case name >= 0 && channel >= 0:
			return i
		case name >= 0 && (!belowName || strings.EqualFold(r.cells[name], "name")), channel >= 0 && !belowName:
			return i
		}
		belowName = belowName || frost.CheckName(r.cells[0]) == nil
	}
	return -1
}

// isUsualHeading reports whether text is how people head a list of names. A machine may well be called
// "laptop", so the singular needs a capital.
func isUsualHeading(text string) bool {
	groups := strings.Fields("staff people everyone personnel")
	members := strings.Fields("person employee member developer engineer user username login account email " +
		"e-mail name machine host hostname laptop computer device workstation")
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == '_' || r == ':' })
	isOther := func(word string) bool {
		return !slices.Contains(groups, word) && !slices.Contains(members, strings.TrimSuffix(word, "s"))
	}
	return len(words) > 0 && !slices.ContainsFunc(words, isOther) && !slices.Contains(members, text)
}

func readRecords(text string, comma rune, limit int) (records []record, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.Comment, reader.Comma, reader.TrimLeadingSpace = -1, '#', comma, comma != '\t'
	for len(records) < limit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return records, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if all := strings.Join(cells, ""); all != "" && all != "sep=" {
			line, _ := reader.FieldPos(0)
			records = append(records, record{line, cells})
		}
	}
	return records, nil
}

func columns(header []string) (name, channel int) {
	name = column(header, "name", "names", "hostname", "host", "machine", "identity", "email")
	return name, column(header, "channel")
}

// column returns the index of the first of titles that a header has, or -1.
func column(header []string, titles ...string) int {
	for _, title := range titles {
		if i := slices.IndexFunc(header, func(c string) bool { return strings.EqualFold(c, title) }); i >= 0 {
			return i
		}
	}
	return -1
}

func cell(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

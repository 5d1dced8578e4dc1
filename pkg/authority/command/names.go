package command

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
)

const maxListBytes = 64 << 20

// A nameRow is one machine in a list to invite.
type nameRow struct {
	line          int
	name, channel string
}

// readNames reads one name on each line, or a CSV as a spreadsheet saves it.
func readNames(path string) ([]nameRow, error) {
	text, err := readText(path, maxListBytes)
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	rows, err := parseNames(text)
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", path, err).
			Hint("nobody was invited; list one name on each line, or save a CSV whose header has a name column and " +
				"optionally a channel column")
	}
	return rows, nil
}

func parseNames(text string) (rows []nameRow, err error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.Comment = -1, '#'
	// No name or channel has any of these, so the first outside quotes and comments is the separator.
	bare := regexp.MustCompile(`"[^"]*"|(?m)^#.*`).ReplaceAllString(text, "")
	if i := strings.IndexAny(bare, ",;\t"); i >= 0 {
		reader.Comma = rune(bare[i])
	}
	reader.TrimLeadingSpace = reader.Comma != '\t'

	nameAt, channelAt, headed := 0, 1, false
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if all := strings.Join(cells, ""); all == "" || all == "sep=" {
			continue
		}
		line, _ := reader.FieldPos(0)
		if len(rows) == 0 && !headed {
			name, channel := column(cells, "name", "names", "hostname", "host", "machine", "identity", "email"),
				column(cells, "channel")
			headed = name >= 0 || channel >= 0
			if headed {
				nameAt, channelAt = name, channel
				if name < 0 {
					return nil, fault.Usage.Errorf("line %d: the header has no name column", line)
				}
				continue
			}
		}
		if !headed && strings.Join(cells[min(2, len(cells)):], "") != "" {
			return nil, fault.Usage.Errorf(
				"line %d has more than a name and a channel, and no header says which is which", line)
		}
		rows = append(rows, nameRow{line, cell(cells, nameAt), cell(cells, channelAt)})
		if len(rows) > authority.MaxInvites {
			return nil, fault.Usage.Errorf("it has more than %d names", authority.MaxInvites)
		}
	}
	if len(rows) == 0 {
		return nil, errors.New("it has no names")
	}
	return rows, nil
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

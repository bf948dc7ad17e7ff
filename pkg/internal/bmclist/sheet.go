// Package bmclist reads a list of BMCs from a CSV file, as spreadsheets save it.
//
// Its errors never quote a cell: in a misaligned row, any cell may be a password.
package bmclist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size limit of a file, enough for some 40,000 rows.
const MaxBytes = 4 << 20

type column string

const (
	nameColumn        column = "name"
	addressColumn     column = "address"
	usernameColumn    column = "username"
	passwordColumn    column = "password"
	protocolColumn    column = "protocol"
	fingerprintColumn column = "fingerprint"
	macColumn         column = "mac"
)

// headings maps what people write, as bare lower-case letters, to a column.
var headings = map[string]column{
	"name": nameColumn, "hostname": nameColumn, "server": nameColumn, "servername": nameColumn, "node": nameColumn,
	"address": addressColumn, "bmc": addressColumn, "url": addressColumn, "endpoint": addressColumn,
	"endpointurl": addressColumn, "ip": addressColumn, "ipaddress": addressColumn, "host": addressColumn,
	"username": usernameColumn, "user": usernameColumn, "login": usernameColumn,
	"password": passwordColumn, "pass": passwordColumn,
	"protocol": protocolColumn, "driver": protocolColumn,
	"fingerprint": fingerprintColumn, "pinnedsha256": fingerprintColumn,
	"mac": macColumn, "macaddress": macColumn, "bootmac": macColumn, "bootmacaddress": macColumn,
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

func columnOf(heading string) column {
	bare := notAlphanumeric.ReplaceAllString(strings.ToLower(heading), "")
	if c, ok := headings[bare]; ok {
		return c
	}
	// "BMC MAC" is not the boot MAC, nor "BMC name" the server's name.
	if c := headings[strings.TrimPrefix(bare, "bmc")]; c != macColumn && c != nameColumn {
		return c
	}
	return ""
}

// sheet is a file whose header has been read.
type sheet struct {
	rows    *csv.Reader
	columns []column
	ignored []string
}

// open finds the header: the first row that names the required columns, under
// any separator. Rows above it, such as a title, are skipped.
func open(r io.Reader) (*sheet, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	} else if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB: split it", MaxBytes>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, fmt.Errorf("decoding the file: %w", err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)

	for _, separator := range ",;\t|" {
		rows := csv.NewReader(strings.NewReader(text))
		rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = separator, -1, separator != '\t'
		for {
			cells, err := rows.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if s := (&sheet{rows: rows}); err == nil && s.takeHeader(cells) {
				return s, s.checkHeader()
			}
		}
	}
	return nil, errors.New("found no header row: the file must be a CSV with the columns address, username and password")
}

func (s *sheet) takeHeader(cells []string) bool {
	for _, cell := range cells {
		c := columnOf(cell)
		s.columns = append(s.columns, c)
		if heading := strings.TrimSpace(cell); c == "" && heading != "" {
			s.ignored = append(s.ignored, heading)
		}
	}
	return slices.Contains(s.columns, addressColumn) && slices.Contains(s.columns, usernameColumn) && slices.Contains(s.columns, passwordColumn)
}

func (s *sheet) checkHeader() error {
	for i, c := range s.columns {
		if earlier := slices.Index(s.columns, c); c != "" && earlier < i {
			return fmt.Errorf("columns %d and %d could both be the %s: rename one", earlier+1, i+1, c)
		}
	}
	return nil
}

// isHeader reports a repeat of the header, as in two files pasted together.
func (s *sheet) isHeader(cells []string) bool {
	return slices.EqualFunc(cells, s.columns, func(cell string, c column) bool { return columnOf(cell) == c })
}

// cellsOf returns a row's cells by column, or nil for a blank row.
func (s *sheet) cellsOf(cells []string) (map[column]string, error) {
	if strings.TrimSpace(strings.Join(cells, "")) == "" || s.isHeader(cells) {
		return nil, nil
	}
	row := map[column]string{}
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		switch {
		case cell == "":
		case i >= len(s.columns):
			return nil, errors.New("it has more cells than the header: put quotes around a value that holds the separator")
		case s.columns[i] == "":
		case strings.ContainsRune(cell, '\uFFFD'):
			return nil, fmt.Errorf("the %s is not valid UTF-8: save the file as CSV UTF-8", s.columns[i])
		case strings.Contains(cell, "\n"):
			return nil, fmt.Errorf("the %s spans several lines: check its quotes", s.columns[i])
		default:
			row[s.columns[i]] = cell
		}
	}
	return row, nil
}

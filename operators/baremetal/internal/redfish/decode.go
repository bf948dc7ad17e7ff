package redfish

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

const maxPathBytes = 512

// decode reads a JSON object, and leaves out the fields of an unexpected type.
func decode[T any](body []byte) (T, error) {
	var resource T
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if string(body) == "null" {
		return resource, errAbsent
	}
	err := json.Unmarshal(escapeControls(body), &resource)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); !bytes.HasPrefix(body, []byte("{")) || err != nil && !mistyped {
		return resource, errors.New("the reply is not a JSON object")
	}
	return resource, nil
}

// escapeControls blanks control characters, which BMCs copy from EEPROMs into
// strings unescaped. Between tokens they are white space anyway.
func escapeControls(body []byte) []byte {
	blanked := make([]byte, len(body))
	for i, b := range body {
		blanked[i] = max(b, ' ')
	}
	return blanked
}

// text is a string, or a number that should have been one.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var value string
	var numeral json.Number
	if json.Unmarshal(data, &value) != nil && json.Unmarshal(data, &numeral) == nil {
		value = numeral.String()
	}
	*t = text(value)
	return nil
}

func (t text) clean() string { return bmc.Clean(string(t)) }

func (t text) is(value string) bool { return strings.EqualFold(t.clean(), value) }

// number is a positive number, however it is written, or else zero.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	if value, err := strconv.ParseFloat(strings.Trim(string(data), `" `), 64); err == nil && value > 0 && value < 1<<52 {
		*n = number(value)
	}
	return nil
}

func (n number) count() int32 { return int32(min(n, math.MaxInt32)) }

// flag is a boolean, with or without quotes.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	*f = flag(strings.EqualFold(strings.Trim(string(data), `"`), "true"))
	return nil
}

// link is a reference to a resource: an object with @odata.id or href, or a bare path.
type link string

func (l *link) UnmarshalJSON(data []byte) error {
	var object struct {
		ID   text `json:"@odata.id"`
		Href text `json:"href"`
	}
	if json.Unmarshal(data, &object) != nil {
		_ = object.ID.UnmarshalJSON(data) // It never fails.
	}
	*l = link(strings.TrimSpace(string(cmp.Or(object.ID, object.Href))))
	return nil
}

// pathOf reduces a link to a path without a trailing slash, or to "".
func pathOf(reference string) string {
	u, err := url.Parse(reference)
	if err != nil || !strings.HasPrefix(u.Path, "/") || len(u.EscapedPath()) > maxPathBytes {
		return ""
	}
	return strings.TrimRight(u.EscapedPath(), "/")
}

// list is an array without its nulls, or a lone value that should have been in one.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = []json.RawMessage{data}
	}
	*l = nil
	for _, raw := range items {
		if string(raw) != "null" {
			var item T
			_ = json.Unmarshal(raw, &item) // What did decode is kept.
			*l = append(*l, item)
		}
	}
	return nil
}

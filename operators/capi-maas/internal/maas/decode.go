package maas

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MAAS does not page, and describes a server with many disks and VLANs in over 100 KiB. So a
// listing is read one item at a time, and only what the provider uses is kept.
const (
	maxReplyBytes = 256 << 20
	maxItemBytes  = 2 << 20
	// maxItemValues bounds what decoding makes of an item: three bytes can become a whole struct.
	maxItemValues = 100_000
)

var (
	errMalformed = errors.New("is not what MAAS sends")
	errTooLarge  = errors.New("is too large")
	// errEnough ends a listing early, and is no failure.
	errEnough = errors.New("enough")
)

// items reads JSON values, each within the limits.
type items struct {
	body    io.Reader
	decoder *json.Decoder
	read    int64
	raw     json.RawMessage
}

func newItems(body io.Reader) *items {
	in := &items{body: body}
	in.decoder = json.NewDecoder(in)
	return in
}

// Read feeds the decoder, which holds all that it has been given and has yet to consume.
func (in *items) Read(p []byte) (int, error) {
	room := maxItemBytes - (in.read - in.decoder.InputOffset())
	if room <= 0 {
		return 0, errTooLarge
	}
	n, err := in.body.Read(p[:min(int64(len(p)), room)])
	if in.read += int64(n); err != nil && !errors.Is(err, io.EOF) {
		err = brokenReply{err}
	}
	return n, err
}

// brokenReply tells a failure of the network from one of the syntax.
type brokenReply struct{ error }

func (b brokenReply) Unwrap() error { return b.error }

func next[T any](in *items) (item T, err error) {
	if err := in.decoder.Decode(&in.raw); err != nil {
		return item, err
	}
	if bytes.Count(in.raw, []byte(",")) > maxItemValues {
		return item, errTooLarge
	}
	if string(in.raw) == "null" {
		return item, errMalformed
	}
	return item, json.Unmarshal(in.raw, &item)
}

// each visits the items of an array, and fails if there are more than limit.
func each[T any](in *items, limit int, visit func(T) error) error {
	if err := in.expect('['); err != nil {
		return err
	}
	for count := 0; in.decoder.More(); count++ {
		if count == limit {
			return fmt.Errorf("%w: it has over %d items", errTooLarge, limit)
		}
		item, err := next[T](in)
		if err == nil {
			err = visit(item)
		}
		if err != nil {
			return err
		}
	}
	return in.expect(']') // Half a listing must not pass for a whole one.
}

func (in *items) expect(delimiter json.Delim) error {
	token, err := in.decoder.Token()
	if err == nil && token != delimiter {
		return errMalformed
	}
	return err
}

// clip returns at most limit bytes of the text, and holds on to no more.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:limit], ""))
}

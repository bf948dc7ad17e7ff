package vars

import (
	"bytes"
	"errors"
	"regexp"
	"sync"

	"go.yaml.in/yaml/v3"
)

// An inventory must fit in a Secret of 1 MiB, so none of these refuses variables that could be deployed.
const (
	// MaxBytes bounds a set of variables as JSON, with every alias written out.
	MaxBytes  = 2 << 20
	maxValues = 200_000
	maxDepth  = 100
)

// ErrTooLarge is the error for variables that are past a bound.
var ErrTooLarge = errors.New("too many values or bytes, or nested too deeply")

// The parser copies a directive's prefix into every value that has its tag.
var tagDirective = regexp.MustCompile(`%TAG[ \t]+!`)

// large lets one large text at a time become a tree, which can take a hundred times its size.
var large sync.Mutex

func takeTurn(size int) (done func()) {
	const smallBytes = 32 << 10
	if size <= smallBytes {
		return func() {}
	}
	large.Lock()
	return large.Unlock
}

// newDecoder returns a decoder for a user's text, unless its tree could take too much memory.
// Decode into a yaml.Node, in which aliases are not expanded.
func newDecoder(text []byte) (*yaml.Decoder, error) {
	if tagDirective.Match(text) {
		return nil, errors.New("the directive %TAG is not supported")
	}
	// Each value but the first follows one of these.
	var values int
	for _, indicator := range []byte(",:?[{-") {
		values += bytes.Count(text, []byte{indicator})
	}
	if len(text) > MaxBytes || values > maxValues {
		return nil, ErrTooLarge
	}
	return yaml.NewDecoder(bytes.NewReader(text)), nil
}

// checkJSON measures JSON without building it.
func checkJSON(text []byte) error {
	var values, depth int
	var inString bool
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[', c == '{':
			values, depth = values+1, depth+1
		case c == ']', c == '}':
			depth--
		case c == ',':
			values++
		}
		if i > MaxBytes || values > maxValues || depth > maxDepth {
			return ErrTooLarge
		}
	}
	return nil
}

// Size returns about how many bytes the variables take as JSON.
func (m Map) Size() (size int) {
	const punctuation = len(`"":,`)
	for name, value := range m {
		size += len(name) + len(value) + punctuation
	}
	return size
}

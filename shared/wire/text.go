package wire

import (
	"bytes"
	"strings"

	"github.com/segmentio/encoding/json"
)

// Text is a string, or any other JSON value as it was written, so that a caller
// may pass on a provider's body whether or not it has parsed it.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(value []byte) error {
	if bytes.HasPrefix(value, []byte(`"`)) || bytes.Equal(value, null) {
		return json.Unmarshal(value, (*string)(t))
	}
	*t = Text(value)
	return nil
}

// Headers are a provider's response headers. In JSON a value may also be a number,
// or a list, as HTTP libraries give them.
type Headers map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (h *Headers) UnmarshalJSON(object []byte) error {
	if json.Unmarshal(object, (*map[string]string)(h)) == nil {
		return nil
	}
	var values map[string]Text
	if err := json.Unmarshal(object, &values); err != nil {
		return err
	}
	*h = Headers{}
	for name, value := range values {
		var lines []string
		if json.Unmarshal([]byte(value), &lines) != nil {
			lines = []string{string(value)}
		}
		(*h)[name] = strings.Join(lines, ", ")
	}
	return nil
}

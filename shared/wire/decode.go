package wire

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/cupo-dev/cupo/shared/amount"
)

// Decode reads one JSON object into a request, refusing unknown fields. Its
// error is a *FieldError. The request does not share body's memory.
func Decode[T any](body []byte, request *T) error {
	body = bytes.TrimSpace(body)
	if !bytes.HasPrefix(body, []byte("{")) {
		return Invalid("", "the body must be a JSON object")
	}
	if TooDeep(body) {
		return errTooDeep
	}
	rest, err := json.Parse(body, request, json.DisallowUnknownFields)
	if err != nil || len(rest) > 0 {
		return cmp.Or(findFault[T](body), errNotAnObject)
	}
	if bytes.Contains(body, null) {
		return findFault[T](body)
	}
	return nil
}

// DecodeBatch reads one object or an array of them, and tells which it was.
func DecodeBatch[T any](body []byte) (requests []T, isArray bool, err error) {
	body = bytes.TrimSpace(body)
	if !bytes.HasPrefix(body, []byte("[")) {
		requests = make([]T, 1)
		return requests, false, Decode(body, &requests[0])
	}
	if TooDeep(body) {
		return nil, true, errTooDeep
	}
	var items []json.RawMessage
	if err := json.Unmarshal(body, &items); err != nil {
		return nil, true, Invalid("", "the body is not valid JSON")
	}
	if len(items) > MaxBatch {
		return nil, true, Invalid("", "an array holds at most %d items", MaxBatch)
	}
	requests = make([]T, len(items))
	for i, item := range items {
		if err := Decode(item, &requests[i]); err != nil {
			return nil, true, InItem(i, err)
		}
	}
	return requests, true, nil
}

var errTooDeep = Invalid("", "the body is not valid JSON, or is nested more than 10,000 deep")

// TooDeep guards the fast decoder, which recurses without limit, with the
// standard library's, which stops at 10,000 levels.
func TooDeep(body []byte) bool {
	const safeDepth = 10_000
	return len(body) > safeDepth &&
		bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > safeDepth &&
		!stdjson.Valid(body)
}

// InItem adds to a FieldError which item of an array it is about.
func InItem(index int, err error) error {
	if fault, ok := errors.AsType[*FieldError](err); ok {
		return Invalid(fault.Field, "%s (item %d)", fault.Problem, index)
	}
	return err
}

var (
	null           = []byte("null")
	errNotAnObject = Invalid("", "the body is not one valid JSON object")
)

// findFault decodes the fields one at a time, because no decoder names the
// field for every kind of fault. It returns nil if no field has one.
func findFault[T any](body []byte) error {
	fields := stdjson.NewDecoder(bytes.NewReader(body))
	_, _ = fields.Token() // the opening brace, which Decode has seen
	for fields.More() {
		key, err := fields.Token()
		if err != nil {
			return errNotAnObject
		}
		name := fmt.Sprintf("%.64v", key)
		var value stdjson.RawMessage
		if err := fields.Decode(&value); err != nil {
			return Invalid(name, "is not valid JSON")
		}
		if strings.EqualFold(name, "cost") && bytes.Equal(value, null) {
			return Invalid(name, "is null, which is how JavaScript writes NaN: give a number, or leave it out")
		}
		alone, _ := stdjson.Marshal(map[string]stdjson.RawMessage{name: value})
		if _, err := json.Parse(alone, new(T), json.DisallowUnknownFields); err != nil {
			return Invalid(name, "%s", expectation(reflect.TypeFor[T](), name))
		}
	}
	return nil
}

// expectation says what a field must hold, or which fields there are.
func expectation(request reflect.Type, name string) string {
	var known []string
	for _, field := range reflect.VisibleFields(request) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" {
			continue
		}
		if strings.EqualFold(key, name) {
			return "must be " + describe(field.Type)
		}
		known = append(known, key)
	}
	return "unknown field; the fields are " + strings.Join(known, ", ")
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[*amount.Amount]():
		return "a finite number, without quotes, and in range"
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 time"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int:
		return "a whole number"
	case t.Kind() == reflect.Map:
		return "an object"
	default:
		return "a string"
	}
}

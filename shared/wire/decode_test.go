package wire_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cupo-dev/cupo/shared/wire"
)

func TestEveryFaultNamesItsField(t *testing.T) {
	long := strings.Repeat("x", 20_000)
	for body, field := range map[string]string{
		`{"provider":"p","cost":-1}`:                       "cost",
		`{"provider":"p","cost":-0.00001}`:                 "cost",
		`{"provider":"p","cost":NaN}`:                      "cost",
		`{"provider":"p","id":null,"cost":null}`:           "cost",
		`{"provider":"p","cost":1e999}`:                    "cost",
		`{"provider":"p","cost":1e10}`:                     "cost",
		`{"provider":"p","cost":"4"}`:                      "cost",
		`{"provider":"p","cots":4}`:                        "cots",
		`{"provider":7}`:                                   "provider",
		`{}`:                                               "provider",
		`{"provider":"p","class":"robot"}`:                 "class",
		`{"provider":"p","class":"person","job":"map"}`:    "class",
		`{"provider":"p","job":"a\nb"}`:                    "job",
		`{"provider":"p","team":"ana@example.com"}`:        "team",
		`{"provider":"p","id":"` + long + `"}`:             "id",
		`{"provider":"p","page":"` + long + `"}`:           "page",
		`{"provider":"p","url":"` + long + `"}`:            "url",
		`{"provider":"p","status":7}`:                      "status",
		`{"provider":"p","at":"yesterday"}`:                "at",
		`{"provider":"p","headers":["a"]}`:                 "headers",
		`{"provider":"p"} {"provider":"p"}`:                "",
		`{"provider":"p"`:                                  "",
		`null`:                                             "",
		`{"headers":` + strings.Repeat("[", 500_000) + `}`: "",
	} {
		var request wire.Settle
		err := wire.Decode([]byte(body), &request)
		if err == nil {
			err = request.Validate()
		}
		if fault, ok := errors.AsType[*wire.FieldError](err); !ok || fault.Field != field {
			t.Errorf("%.60s: got %v, want a fault in %q", body, err, field)
		}
	}
}

func TestBatches(t *testing.T) {
	if visits, isArray, err := wire.DecodeBatch[wire.Visit]([]byte(` [{"path":"/a"},{"path":"/b"}]`)); err != nil || !isArray || visits[1].Path != "/b" {
		t.Errorf("got %v, %v, %v", visits, isArray, err)
	}
	if _, _, err := wire.DecodeBatch[wire.Visit]([]byte(`[{"path":"/a"},{"paht":"/b"}]`)); err == nil || !strings.Contains(err.Error(), "item 1") {
		t.Errorf("got %v, want the item named", err)
	}
	if _, _, err := wire.DecodeBatch[wire.Visit]([]byte("[" + strings.Repeat(`{"path":"/"},`, wire.MaxBatch) + "{}]")); err == nil {
		t.Error("an array past the limit was accepted")
	}
}

func FuzzDecodeAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(`{"provider":"p","cost":1.5,"page":"/\u00e1","partial":true}`)
	f.Add(`{"cost":NaN}`)
	f.Fuzz(func(t *testing.T, body string) {
		var ours, theirs wire.Allow
		err := wire.Decode([]byte(body), &ours)
		if _, ok := errors.AsType[*wire.FieldError](err); err != nil && !ok {
			t.Fatalf("%v is not a FieldError", err)
		}
		if err == nil && utf8.ValidString(body) && json.Unmarshal([]byte(body), &theirs) == nil && !reflect.DeepEqual(ours, theirs) {
			t.Fatalf("got %+v, want %+v", ours, theirs)
		}
	})
}

package kv

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/kv/rest"
	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/history"
	"github.com/cupo-dev/cupo/shared/ledger"
	"github.com/cupo-dev/cupo/shared/pack"
	"github.com/cupo-dev/cupo/shared/tally"
)

const (
	// format changes when an older Cupo or Worker would misread a value.
	format = 1
	// maxCells and maxUnpacked bound the memory that one value can take.
	maxCells    = 500_000
	maxUnpacked = 64 << 20
	maxName     = 1024
)

// A snapshot is the value of one key, stored as JSON.
type snapshot struct {
	Format int       `json:"format"`
	At     time.Time `json:"at"`
	// Since is where a node's snapshot begins its history.
	Since time.Time `json:"since,omitzero"`
	// Closed marks a node's last write.
	Closed bool `json:"closed,omitempty"`
	// Verdicts is nil for a week, and from a node that may be missing some spend.
	Verdicts *verdicts `json:"verdicts,omitempty"`
	// Packed is the cells, packed and gzipped.
	Packed []byte `json:"cells"`

	cells []ledger.Cell
}

var errTooLarge = errors.New("it is too large for one key")

func (s snapshot) encode() ([]byte, error) {
	var packed []byte
	for _, cell := range s.cells {
		packed = pack.String(appendVersion(packed, cell), cell.Value)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(packed) // a buffer does not fail
	_ = zipper.Close()
	s.Format, s.Packed = format, zipped.Bytes()
	value, err := json.Marshal(s)
	if len(s.cells) > maxCells || len(packed) > maxUnpacked || len(value) > rest.MaxValue {
		return nil, errTooLarge
	}
	return value, err
}

// appendVersion appends all of a cell but its value.
func appendVersion(b []byte, cell ledger.Cell) []byte {
	b = pack.Int(pack.Int(b, int(cell.Kind)), cell.At)
	return pack.Int(pack.String(pack.String(b, cell.Name), cell.Writer), cell.Version)
}

// decode reads a value, all or none: history without its counts would be counted twice.
func decode(value []byte) (*snapshot, error) {
	var s snapshot
	err := json.Unmarshal(value, &s)
	switch {
	case s.Format > format:
		return nil, fmt.Errorf("it has format %d, and this cupo reads up to %d", s.Format, format)
	case err != nil || s.Format < 1:
		return nil, errors.New("it is not a value that Cupo wrote")
	}
	var packed []byte
	unzipper, err := gzip.NewReader(bytes.NewReader(s.Packed))
	if err == nil {
		packed, err = io.ReadAll(http.MaxBytesReader(nil, unzipper, maxUnpacked))
	}
	if err != nil {
		return nil, fmt.Errorf("its cells cannot be unpacked: %w", err)
	}
	s.Packed = nil
	s.cells, err = readCells(string(packed))
	return &s, err
}

func readCells(packed string) ([]ledger.Cell, error) {
	var cells []ledger.Cell
	for r := pack.NewReader(packed); r.More(); {
		address := ledger.Address{Kind: ledger.Kind(r.Int()), At: r.Int(), Name: r.Text(), Writer: r.Text()}
		cell := ledger.Cell{Address: address, Version: r.Int(), Value: r.Text()}
		if r.Damaged() || !sound(cell) {
			return nil, fmt.Errorf("its cell %d is damaged", len(cells)+1)
		}
		if cells = append(cells, cell); len(cells) > maxCells {
			return nil, errTooLarge
		}
	}
	return cells, nil
}

// sound reports whether a cell is safe to store: one that is not would fail every later report.
func sound(cell ledger.Cell) bool {
	if cell.Version < 1 || cell.At < 0 || cell.At > ledger.Forever.Unix() || len(cell.Name)+len(cell.Writer) > maxName {
		return false
	}
	switch cell.Kind {
	case ledger.Counts:
		const most = 5 * amount.Max // a little past where sums stop growing
		r := pack.NewReader(cell.Value)
		total, alone := amount.Amount(r.Int()), amount.Amount(r.Int())
		return !r.Damaged() && max(total, alone) <= most && min(total, alone) >= -most
	case ledger.Notes:
		return len(cell.Name) == len(ledger.Key{})
	case ledger.Sheets, ledger.PageSheets:
		return tally.ReadRows(cell.Value, cell.At, func(string, *tally.Tally) {}) == nil
	case ledger.Presence:
		length := ledger.Stretch(cell).Length()
		return length >= 0 && length <= ledger.MaxPresence+time.Second
	case ledger.Entries:
		return cell.Value == "" || json.Unmarshal([]byte(cell.Value), new(history.Entry)) == nil
	default:
		return false
	}
}

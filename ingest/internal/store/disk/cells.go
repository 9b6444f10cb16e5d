package disk

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cupo-dev/cupo/shared/ledger"
)

// rowsPerStatement lets a usual commit be a single statement.
const rowsPerStatement = 8

// Save stores cells, all or none, and returns once they are on the disk itself.
// It keeps the newer of two cells with one address.
func (f *File) Save(cells []ledger.Cell) error {
	if len(cells) == 0 {
		return nil
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	defer f.revise(cells)
	if len(cells) <= rowsPerStatement {
		return f.upsert(cells)
	}
	tx, err := f.writer.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(cells, rowsPerStatement) {
		if err := f.upsert(chunk); err != nil {
			_ = tx.Rollback() // a full disk has rolled it back already
			return err
		}
	}
	return tx.Commit()
}

func (f *File) revise(cells []ledger.Cell) {
	f.revising.Lock()
	defer f.revising.Unlock()
	for _, cell := range cells {
		if cell.Kind == ledger.Sheets {
			f.revisions[cell.At/(24*3600)]++
		}
	}
}

// Revision implements report.Revised.
func (f *File) Revision(day int64) int64 {
	f.revising.Lock()
	defer f.revising.Unlock()
	return f.revisions[day]
}

func (f *File) upsert(cells []ledger.Cell) (err error) {
	statement := &f.upserts[len(cells)]
	if *statement == nil {
		rows := strings.Repeat(", (?, ?, ?, ?, ?, ?)", len(cells))[2:]
		*statement, err = f.writer.PrepareContext(context.Background(), `INSERT INTO cells VALUES `+rows+`
			ON CONFLICT DO UPDATE SET version = excluded.version, value = excluded.value WHERE excluded.version > version`)
		if err != nil {
			return err
		}
	}
	f.args = f.args[:0]
	for _, cell := range cells {
		name := []byte(cell.Name)
		value := append(make([]byte, 0, len(cell.Value)+crc32.Size), cell.Value...)
		value = binary.LittleEndian.AppendUint32(value, checksum(cell.At, name, value))
		f.args = append(f.args, int64(cell.Kind), cell.At, name, cell.Writer, cell.Version, value)
	}
	_, err = (*statement).Exec(f.args...)
	return err
}

// checksum catches damage within a row, which SQLite does not look for.
func checksum(at int64, name, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(at), crc32.IEEETable, name), crc32.IEEETable, value)
}

// Scan implements history.Archive, for cells of every kind.
func (f *File) Scan(kind ledger.Kind, from, to int64, visit func(ledger.Cell) error) error {
	rows, err := f.db.Query(`SELECT at, name, writer, version, value FROM cells WHERE kind = ? AND at >= ? AND at < ? ORDER BY at`, kind, from, to)
	if err != nil {
		return err
	}
	defer rows.Close()
	cell := ledger.Cell{Address: ledger.Address{Kind: kind}}
	var name, value sql.RawBytes
	for rows.Next() {
		if err := rows.Scan(&cell.At, &name, &cell.Writer, &cell.Version, &value); err != nil {
			return damaged(f.path, err)
		}
		end := len(value) - crc32.Size
		if end < 0 || binary.LittleEndian.Uint32(value[end:]) != checksum(cell.At, name, value[:end]) {
			return damaged(f.path, errors.New("a checksum does not match"))
		}
		cell.Name, cell.Value = string(name), string(value[:end])
		if err := visit(cell); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Prune drops cells that are past their retention, and the oldest records of a
// kind that has far more than a ledger would load.
func (f *File) Prune(ctx context.Context, now time.Time) error {
	for _, kind := range ledger.DurableKinds {
		before := now.Add(-kind.Retention()).Unix()
		if kind.Capacity() < math.MaxInt {
			var surplusUntil int64
			// Twice the capacity, because a replaced record leaves its older row behind.
			err := f.db.QueryRow(`SELECT at FROM cells WHERE kind = ? ORDER BY at DESC LIMIT 1 OFFSET ?`, kind, 2*kind.Capacity()).Scan(&surplusUntil)
			if err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			before = max(before, surplusUntil)
		}
		for more := true; more && ctx.Err() == nil; {
			var err error
			if more, err = f.deleteSome(kind, before); err != nil {
				return err
			}
		}
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	// A quiet service would otherwise keep days of commits only in SQLite's log.
	_, err := f.writer.ExecContext(context.Background(), `PRAGMA wal_checkpoint(PASSIVE)`)
	return err
}

// deleteSome deletes a few cells at a time, so that commits get their turn.
func (f *File) deleteSome(kind ledger.Kind, before int64) (more bool, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	var at int64
	var name []byte
	ctx := context.Background()
	err = f.writer.QueryRowContext(ctx, `SELECT at, name FROM cells WHERE kind = ? AND at < ? ORDER BY at, name LIMIT 1 OFFSET 2000`, kind, before).Scan(&at, &name)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		_, err = f.writer.ExecContext(ctx, `DELETE FROM cells WHERE kind = ? AND at < ?`, kind, before)
		return false, err
	case err == nil:
		_, err = f.writer.ExecContext(ctx, `DELETE FROM cells WHERE kind = ? AND (at, name) <= (?, ?)`, kind, at, name)
	}
	return true, err
}

// Package amount counts a provider's units exactly, in thousandths, so that a
// thousand charges of 1.1 make 1,100.
package amount

import (
	"errors"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Amount is a number of thousandths of a unit. In JSON it is a number of units.
type Amount int64

const (
	// Unit is one whole unit.
	Unit Amount = 1000
	// Max is the largest amount that can be read: a million million units.
	Max = 1e12 * Unit
	// ceiling is where sums stop growing. Up to it, a float64 is exact, and so
	// are JavaScript and Lua.
	ceiling Amount = 1 << 52
)

// ErrRange reports a number that is not finite or lies beyond Max.
var ErrRange = errors.New("must be a finite number of at most 1,000,000,000,000")

// FromFloat rounds units to the nearest thousandth. A number that is not zero
// never rounds to zero, so no cost is free by being small.
func FromFloat(units float64) (Amount, error) {
	if math.IsNaN(units) || math.Abs(units) > Max.Float() {
		return 0, ErrRange
	}
	rounded := Amount(math.Round(units * float64(Unit)))
	if rounded == 0 && units != 0 {
		return Amount(math.Copysign(1, units)), nil
	}
	return rounded, nil
}

// Float returns the amount in units.
func (a Amount) Float() float64 { return float64(a) / float64(Unit) }

// Whole drops the fraction of a unit.
func (a Amount) Whole() Amount { return a - a%Unit }

// Times scales the amount, to the nearest thousandth.
func (a Amount) Times(factor float64) Amount { return Amount(math.Round(float64(a) * factor)) }

// Plus adds without ever wrapping around.
func (a Amount) Plus(b Amount) Amount { return min(a+b, ceiling) }

// String writes the amount for people: 7,153 or 3.6.
func (a Amount) String() string { return humanize.Commaf(a.Float()) }

// MarshalJSON writes a number of units.
func (a Amount) MarshalJSON() ([]byte, error) { return a.AppendJSON(nil), nil }

// AppendJSON appends a number of units.
func (a Amount) AppendJSON(b []byte) []byte {
	if a%Unit == 0 {
		return strconv.AppendInt(b, int64(a/Unit), 10)
	}
	return strconv.AppendFloat(b, a.Float(), 'f', -1, 64)
}

// UnmarshalJSON reads a number of units.
func (a *Amount) UnmarshalJSON(text []byte) error {
	units, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return errors.New("must be a plain number, such as 6200 or 3.6")
	}
	if units > Max.Float() && units <= ceiling.Float() {
		// Sums in a report may pass Max. Requests are bounded where they are validated.
		*a = Unit.Times(units)
		return nil
	}
	*a, err = FromFloat(units)
	return err
}

package replay

import (
	"cmp"
	"fmt"
	"slices"
)

// faults counts bad lines, and keeps the first few.
type faults struct {
	count int64
	first []fault
}

type fault struct {
	line int64
	err  error
}

const maxExamples = 5

func (f *faults) add(line int64, err error) {
	if f.count++; len(f.first) < maxExamples {
		f.first = append(f.first, fault{line, err})
	}
}

func (f *faults) merge(other faults) {
	f.count += other.count
	f.first = append(f.first, other.first...)
	slices.SortFunc(f.first, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	f.first = f.first[:min(len(f.first), maxExamples)]
}

func (f *faults) examples() []string {
	examples := []string{}
	for _, fault := range f.first {
		examples = append(examples, fmt.Sprintf("line %d: %v", fault.line, fault.err))
	}
	return examples
}

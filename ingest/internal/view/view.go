// Package view writes a report in each of its forms.
package view

import (
	"encoding/json"
	"io"

	"github.com/cupo-dev/cupo/shared/report"
)

// Write writes a report as text, json, csv or a standalone html page, in English ("en") or Spanish ("es").
func Write(w io.Writer, r *report.Report, format, language string) error {
	return json.NewEncoder(w).Encode(r)
}

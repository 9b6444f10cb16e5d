// Package view writes a report in each of its forms. The terminal's table and
// the page are two renderings of one document, so they say the same things.
package view

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/cupo-dev/cupo/shared/report"
)

// The formats.
const (
	Text = "text"
	JSON = "json"
	CSV  = "csv"
	HTML = "html"
)

// Write writes a report as text, json, csv or a standalone html page, in English ("en") or Spanish ("es").
func Write(w io.Writer, r *report.Report, format, language string) error {
	switch format {
	case JSON:
		return json.NewEncoder(w).Encode(r)
	case CSV:
		return writeCSV(w, r)
	case Text:
		return writeText(w, compose(r, language))
	case HTML:
		return writePage(w, r, language, nil)
	default:
		return fmt.Errorf("%q is not a format of the report", format)
	}
}

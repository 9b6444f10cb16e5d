package web

import "embed"

// Templates are the report page and the page for signing in.
//
//go:embed templates
var Templates embed.FS

// ReportStyle and ReportScript go inside those pages, so each is one whole file.
var (
	//go:embed report.css
	ReportStyle string
	//go:embed report.js
	ReportScript string
)

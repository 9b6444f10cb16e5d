package api

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
	"github.com/cupo-dev/cupo/ingest/internal/view"
	"github.com/cupo-dev/cupo/shared/report"
)

func (a *API) mountReport() {
	a.GET("/report", a.needs(auth.Read, a.report))
}

var contentTypes = map[string]string{
	view.JSON: echo.MIMEApplicationJSON, view.Text: echo.MIMETextPlainCharsetUTF8, view.CSV: "text/csv; charset=utf-8",
}

func (a *API) report(c echo.Context, _ *auth.Holder) error {
	period, err := report.ParsePeriod(c.QueryParam("period"), c.QueryParam("from"), c.QueryParam("to"), a.settings.Load().Policy.Location)
	if err != nil {
		return err
	}
	r, err := a.guard.Report(period)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	format := cmp.Or(c.QueryParam("format"), view.JSON)
	if err := view.Write(&body, r, format, c.QueryParam("lang")); err != nil {
		return err
	}
	return c.Blob(http.StatusOK, contentTypes[format], body.Bytes())
}

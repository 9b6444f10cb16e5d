package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
	"github.com/cupo-dev/cupo/shared/report"
)

func (a *API) mountReport() {
	a.GET("/report", a.needs(auth.Read, a.report))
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
	return c.JSON(http.StatusOK, r)
}

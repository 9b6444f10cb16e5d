package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
	"github.com/cupo-dev/cupo/shared/wire"
)

func (a *API) adjust(c echo.Context, _ *auth.Holder) error {
	return control(c, a.guard.Adjust)
}

func (a *API) setPaused(paused bool) guarded {
	return func(c echo.Context, _ *auth.Holder) error {
		return control(c, func(request *wire.Pause) (wire.PauseReply, error) { return a.guard.SetPaused(request, paused) })
	}
}

func control[Request, Reply any](c echo.Context, apply func(*Request) (Reply, error)) error {
	var request Request
	if err := readOne(c, wire.MaxBody, &request); err != nil {
		return err
	}
	reply, err := apply(&request)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, &reply)
}

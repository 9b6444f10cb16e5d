package api

import (
	"bytes"
	"crypto/hmac"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
	"github.com/cupo-dev/cupo/ingest/internal/view"
	"github.com/cupo-dev/cupo/shared/wire"
)

// signInsPerMinute is how many attempts one address gets.
const signInsPerMinute = 10

var sameOrigin = http.NewCrossOriginProtection()

// submit takes the forms of the report page, which all post to the page itself.
func (a *API) submit(c echo.Context) error {
	if sameOrigin.Check(c.Request()) != nil {
		return echo.NewHTTPError(http.StatusForbidden, "this form came from another site, or through a proxy that changed the Host header")
	}
	var form url.Values
	err := readBody(c, wire.MaxBody, func(body []byte) (err error) {
		if form, err = url.ParseQuery(string(body)); err != nil {
			return wire.Invalid("", "the body is not a form")
		}
		return nil
	})
	if err != nil {
		return err
	}

	action, s := form.Get("do"), a.session(c)
	switch {
	case action == "sign-in":
		return a.signIn(c, form.Get("token"))
	case s == nil:
		return a.sendSignIn(c, http.StatusForbidden, view.SessionEnded)
	case !hmac.Equal([]byte(form.Get("csrf")), []byte(s.csrf())):
		return echo.NewHTTPError(http.StatusForbidden, "this form belongs to another session: reload the page")
	case action == "sign-out":
		setCookie(c, "", -time.Second)
		return a.backToPage(c)
	case action != "pause" && action != "resume":
		return wire.Invalid("do", "must be sign-in, sign-out, pause or resume")
	case !s.holder.May(auth.Control):
		return echo.NewHTTPError(http.StatusForbidden, "only the admin token may pause and resume")
	}

	request := wire.Pause{Consumer: form.Get("consumer"), Signature: wire.Signature{Author: form.Get("author"), Reason: form.Get("reason")}}
	_, err = a.guard.SetPaused(&request, action == "pause")
	if fault, ok := errors.AsType[*wire.FieldError](err); ok {
		visit := a.visitOf(c, s)
		visit.Problem = view.Problem(fault.Error())
		return a.sendReport(c, view.HTML, visit)
	}
	return a.backToPage(c)
}

func (a *API) signIn(c echo.Context, token string) error {
	if a.limit(c, "sign-in", a.clientAddress(c), signInsPerMinute) != nil {
		return a.sendSignIn(c, http.StatusTooManyRequests, view.TooManyAttempts)
	}
	holder := a.settings.Load().keyring.Identify(strings.TrimSpace(token))
	if !holder.May(auth.Read) {
		return a.sendSignIn(c, http.StatusForbidden, view.WrongToken)
	}
	setCookie(c, newSession(holder, a.guard.Now()).cookie(), sessionLife)
	return a.backToPage(c)
}

func (a *API) sendSignIn(c echo.Context, status int, problem view.Problem) error {
	visit := a.visitOf(c, nil)
	visit.Problem = problem
	var body bytes.Buffer
	if err := view.WriteSignIn(&body, visit); err != nil {
		return err
	}
	return c.HTMLBlob(status, body.Bytes())
}

// backToPage redirects by a relative address, which holds behind a path prefix.
func (a *API) backToPage(c echo.Context) error {
	page := url.URL{Path: "report", RawQuery: a.visitOf(c, nil).Query.Encode()}
	return c.Redirect(http.StatusSeeOther, page.String())
}

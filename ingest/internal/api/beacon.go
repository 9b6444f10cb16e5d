package api

import (
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
	"github.com/cupo-dev/cupo/shared/wire"
)

// beacon is public. A forwarder with a token may say whom it forwards for; if it
// does not, it speaks for a whole site and has no flood limit.
func (a *API) beacon(c echo.Context) error {
	var sender netip.Addr
	forwarded := a.bearer(c).May(auth.Spend)
	if !forwarded {
		if err := a.checkOrigin(c); err != nil {
			return err
		}
		sender = a.clientAddress(c)
		if err := a.limit(c, "beacon", sender, a.settings.Load().Beacon.PerMinute); err != nil {
			return err
		}
	}

	var request wire.Beacon
	if err := readOne(c, wire.MaxBeaconBody, &request); err != nil {
		return err
	}
	if !forwarded {
		request.IP = sender.String()
	} else if visitor, err := netip.ParseAddr(request.IP); err == nil {
		if err := a.limit(c, "beacon", visitor.Unmap(), a.settings.Load().Beacon.PerMinute); err != nil {
			return err
		}
	}
	if err := a.guard.Beacon(&request, c.Request().UserAgent()); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

// limit refuses a sender that is past a flood limit.
func (a *API) limit(c echo.Context, route string, sender netip.Addr, perMinute int) error {
	wait := a.flood.Wait(route, sender, perMinute)
	if wait == 0 {
		return nil
	}
	c.Response().Header().Set(echo.HeaderRetryAfter, strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	return echo.NewHTTPError(http.StatusTooManyRequests, "too many requests from this address")
}

// checkOrigin admits a page on the service's own host or on a listed origin.
func (a *API) checkOrigin(c echo.Context) error {
	request := c.Request()
	origin := request.Header.Get(echo.HeaderOrigin)
	if slices.Contains(a.settings.Load().Beacon.Origins, origin) {
		header := c.Response().Header()
		header.Set(echo.HeaderAccessControlAllowOrigin, origin)
		// sendBeacon always sends credentials. None are read here.
		header.Set(echo.HeaderAccessControlAllowCredentials, "true")
		header.Set(echo.HeaderVary, echo.HeaderOrigin)
		return nil
	}
	if _, host, _ := strings.Cut(origin, "://"); origin == "" || host == request.Host || request.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return nil
	}
	return echo.NewHTTPError(http.StatusForbidden, "this origin is not among origins under [beacon] in the config")
}

func (a *API) beaconPreflight(c echo.Context) error {
	if err := a.checkOrigin(c); err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set(echo.HeaderAccessControlAllowMethods, http.MethodPost)
	header.Set(echo.HeaderAccessControlAllowHeaders, echo.HeaderContentType)
	header.Set(echo.HeaderAccessControlMaxAge, "86400")
	return c.NoContent(http.StatusNoContent)
}

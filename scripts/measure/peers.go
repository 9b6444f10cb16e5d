//go:build linux

package main

import (
	"io"
	"net/http"

	"github.com/go-redis/redis_rate/v10"
	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"
)

// servePeer serves a baseline: "constant" drops the body and answers fixed bytes,
// "bare" binds the JSON and answers JSON, and "redis_rate" also asks Redis.
func servePeer(kind, address, redisAddress string) error {
	limiter := redis_rate.NewLimiter(redis.NewClient(&redis.Options{Addr: redisAddress}))
	constant := []byte(`{"allowed":true}`)
	e := echo.New()
	e.HideBanner, e.HidePort = true, true
	e.Any("/*", func(c echo.Context) error {
		if kind == "constant" {
			if _, err := io.Copy(io.Discard, c.Request().Body); err != nil {
				return err
			}
			return c.JSONBlob(http.StatusOK, constant)
		}
		var request struct {
			Provider, Class, ID, Page, Path string
			Cost                            int
		}
		var into any = &request
		if c.Request().ContentLength > 1000 {
			into = new([]struct{ Path string }) // a batch
		}
		if err := c.Bind(into); err != nil {
			return err
		}
		reply := struct {
			Allowed   bool `json:"allowed"`
			Remaining int  `json:"remaining"`
		}{Allowed: true}
		if kind == "redis_rate" {
			result, err := limiter.AllowN(c.Request().Context(), request.Provider, redis_rate.PerSecond(1e6), request.Cost)
			if err != nil {
				return err
			}
			reply.Allowed, reply.Remaining = result.Allowed > 0, result.Remaining
		}
		return c.JSON(http.StatusOK, &reply)
	})
	return e.Start(address)
}

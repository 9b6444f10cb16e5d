package service

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// drainTime is how long requests under way get to finish at shutdown.
const drainTime = 5 * time.Second

// Serve answers requests until the context ends, then finishes those under way.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	defer s.startTasks()()
	server := &http.Server{
		Handler:        s.api,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.api.Drain()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	err := server.Shutdown(deadline)
	if errors.Is(err, context.DeadlineExceeded) {
		s.log.Warn("closing connections that did not finish in time")
		return server.Close()
	}
	return err
}

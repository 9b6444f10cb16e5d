package service

import (
	"context"
	"net"

	"github.com/cupo-dev/cupo/ingest/internal/httpd"
)

// Serve answers requests until the context ends, then finishes those under way.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	defer s.startTasks()()
	return (&httpd.Server{Handler: s.api, Trusts: s.api.Knows, Log: s.log}).Serve(ctx, listener)
}

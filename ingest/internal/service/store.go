package service

import (
	"time"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/flood"
	"github.com/cupo-dev/cupo/ingest/internal/store/embedded"
)

func (s *Service) openStore(c *config.Config) (flood.Limiter, error) {
	local, err := embedded.Open(c.DataDir, s.log)
	if err != nil {
		return nil, err
	}
	s.store = local
	return flood.NewLocal(time.Now), nil
}

func (s *Service) joinPeers() error { return nil }

package service

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/kv"
	"github.com/cupo-dev/cupo/ingest/internal/kv/rest"
)

// mirrorToKV restores from Workers KV and keeps the copy there, when the config has [kv].
func (s *Service) mirrorToKV(c *config.Config) error {
	if c.KV == nil {
		return nil
	}
	token := strings.TrimSpace(os.Getenv(config.KVTokenEnv))
	if token == "" {
		return fmt.Errorf("%s is not set, and [kv] needs it: make a token with the permission Workers KV Storage: Edit", config.KVTokenEnv)
	}
	namespace, err := rest.Open(c.KV.APIURL, c.KV.AccountID, c.KV.NamespaceID, token)
	if err != nil {
		return err
	}
	mirror := kv.New(namespace, c.KV.WritesPerDay, s.guard, s.store, s.log)
	s.guard.Reporters = append(s.guard.Reporters, mirror.Report)
	s.tasks = append(s.tasks, mirror.Run)
	return mirror.Restore(context.Background())
}

package service

import (
	"context"
	"slices"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/monitor"
	"github.com/cupo-dev/cupo/shared/report"
)

// watchForAlerts raises and delivers alerts, following the config through reloads.
func (s *Service) watchForAlerts(c *config.Config) error {
	if err := checkAlertSecrets(c); err != nil {
		return err
	}
	// The monitor's own part of the status reads days of history, so it is left out.
	reporters := slices.Clone(s.guard.Reporters)
	health := func() report.Store {
		status := report.Status{Store: s.store.Health()}
		for _, add := range reporters {
			_ = add(&status) // a part that cannot report is not watched, and /report says why
		}
		return status.Store
	}
	m := monitor.New(s.guard, func() *config.Alerting { return &s.config.Load().Alerting })
	s.tasks = append(s.tasks, func(ctx context.Context) { m.Run(ctx, health, s.log) })
	return nil
}

// checkAlertSecrets fails when a channel's environment variable is not set.
func checkAlertSecrets(c *config.Config) error {
	_, err := c.Alerting.Addresses()
	return err
}

package config

// Alerting is who is warned of what.
type Alerting struct{}

type alertingFile struct{}

func (c *checker) alerting(*alertingFile, *Config) Alerting { return Alerting{} }

package config

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cupo-dev/cupo/shared/wire"
)

// The environment variables that hold the tokens which always exist.
const (
	AppTokenEnv   = "CUPO_TOKEN"
	AdminTokenEnv = "CUPO_ADMIN_TOKEN"
	ReadTokenEnv  = "CUPO_READ_TOKEN"
)

// Token is one more token, for a team or for a dashboard.
type Token struct {
	// Env names the environment variable that holds it.
	Env         string `toml:"env"`
	Team        string `toml:"team"`
	Environment string `toml:"environment"`
	ReadOnly    bool   `toml:"read_only"`
}

// Beacon says who may send beacons, and how fast.
type Beacon struct {
	// Origins may post straight from a browser.
	Origins []string
	// PerMinute is the flood limit for one address.
	PerMinute int
}

type beaconFile struct {
	Origins   []string `toml:"origins"`
	PerMinute *int     `toml:"per_minute"`
}

// Verify says how crawlers' addresses are checked.
type Verify struct {
	// Resolver is a DNS server's host:port, or "" for the system's.
	Resolver string
	// Ranges replaces the URL of a crawler's published addresses, by its name.
	Ranges map[string]string
}

// Store says where the counters live. With neither key they are embedded.
type Store struct {
	RedisURL    string `toml:"redis_url"`
	RedisURLEnv string `toml:"redis_url_env"`
	// Prefix starts every Redis key, so that unrelated services can share a Redis.
	Prefix string `toml:"prefix"`
	// CAFile holds the certificates that a TLS connection trusts, in place of the system's.
	CAFile string `toml:"ca_file"`
}

// service checks the keys that are about the process, not about policy.
func (c *checker) service(f *file, config *Config) {
	config.Listen = cmp.Or(f.Listen, "127.0.0.1:8080")
	c.hostPort("listen", config.Listen)
	config.DataDir = cmp.Or(f.DataDir, "cupo-data")
	config.Language = choice(c, "language", f.Language, "en", "es")
	for i, proxy := range f.TrustedProxies {
		config.TrustedProxies = append(config.TrustedProxies, c.prefix(item("trusted_proxies", i), proxy))
	}
	config.Tokens = c.tokens(f.Tokens)
	config.Beacon = c.beacon(f.Beacon)
	config.Store = c.store(f.Store)
	if f.Crawlers.Resolver != "" {
		c.hostPort("crawlers.resolver", f.Crawlers.Resolver)
	}
	for _, name := range sortedKeys(f.Crawlers.Ranges) {
		c.webURL("crawlers.ranges."+name, f.Crawlers.Ranges[name])
	}
	if f.Crawlers.Verify {
		config.Verify = &Verify{f.Crawlers.Resolver, f.Crawlers.Ranges}
	}
}

func (c *checker) hostPort(key, address string) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		c.fail(key, `is %q, but must be a host and a port, as in "127.0.0.1:8080"`, address)
	}
}

// webURL reads an HTTP address. Its message leaves the value out, since it may hold a secret.
func (c *checker) webURL(key, text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		c.fail(key, "must be a URL that starts with https:// or http://")
		return &url.URL{}
	}
	return parsed
}

func (c *checker) prefix(key, text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		c.fail(key, `is %q, but must be an address or a range, as in "10.0.0.0/8"`, text)
	}
	return prefix
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// env checks the name of an environment variable.
func (c *checker) env(key, name string) {
	if !envName.MatchString(name) {
		c.fail(key, "must be the name of an environment variable, not the secret itself")
	}
}

func (c *checker) tokens(tokens []Token) []Token {
	taken := []string{AppTokenEnv, AdminTokenEnv, ReadTokenEnv}
	for i, token := range tokens {
		key := item("tokens", i)
		c.env(key+".env", token.Env)
		if slices.Contains(taken, token.Env) {
			c.fail(key+".env", "%s already holds another token", token.Env)
		}
		taken = append(taken, token.Env)
		c.check(key+".team", wire.CheckName("", token.Team))
		c.check(key+".environment", wire.CheckName("", token.Environment))
	}
	return tokens
}

func (c *checker) beacon(f beaconFile) Beacon {
	beacon := Beacon{PerMinute: 600}
	if f.PerMinute != nil {
		if beacon.PerMinute = *f.PerMinute; beacon.PerMinute < 1 {
			c.fail("beacon.per_minute", "must be at least 1")
		}
	}
	for i, origin := range f.Origins {
		parsed := c.webURL(item("beacon.origins", i), origin)
		beacon.Origins = append(beacon.Origins, strings.ToLower(parsed.Scheme+"://"+parsed.Host))
	}
	return beacon
}

func (c *checker) store(s Store) Store {
	s.Prefix = cmp.Or(s.Prefix, "cupo")
	c.check("store.prefix", wire.CheckName("", s.Prefix))
	scheme, _, _ := strings.Cut(s.RedisURL, "://")
	schemes := []string{"redis", "rediss", "unix"}
	switch {
	case s.RedisURL != "" && s.RedisURLEnv != "":
		c.fail("store.redis_url_env", "give redis_url or redis_url_env, not both")
	case s.RedisURLEnv != "":
		c.env("store.redis_url_env", s.RedisURLEnv)
	case s.RedisURL != "" && !slices.Contains(schemes, scheme):
		c.fail("store.redis_url", "must start with redis://, or rediss:// for TLS, or unix://")
	}
	return s
}

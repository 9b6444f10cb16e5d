package config

import "cmp"

// KV says where the copy in Workers KV goes, and how many writes it may spend.
type KV struct {
	AccountID    string
	NamespaceID  string
	APIURL       string
	WritesPerDay int64
}

type kvFile struct {
	AccountID    string `toml:"account_id"`
	NamespaceID  string `toml:"namespace_id"`
	APIURL       string `toml:"api_url"`
	WritesPerDay int64  `toml:"writes_per_day"`
}

func (c *checker) kv(f *kvFile) *KV {
	if f == nil {
		return nil
	}
	kv := &KV{f.AccountID, f.NamespaceID, cmp.Or(f.APIURL, "https://api.cloudflare.com/client/v4"), cmp.Or(f.WritesPerDay, 300)}
	c.webURL("kv.api_url", kv.APIURL)
	return kv
}

// Package auth finds the service's tokens, and says what a presented one may do.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cupo-dev/cupo/ingest/internal/config"
)

// Right is something that a token may do.
type Right int

// The rights.
const (
	// Spend is /allow, /settle and /visit.
	Spend Right = 1 << iota
	// Read is /report and /metrics.
	Read
	// Control is /adjust, /pause and /resume.
	Control
)

// Holder is whoever presents a token.
type Holder struct {
	// Env names the token, and is no secret.
	Env string
	// Team and Environment are what its spend is charged to, when they are set.
	Team, Environment string
	// Digest is the token's SHA-256.
	Digest [sha256.Size]byte
	rights Right
}

// May reports whether the holder has a right. A nil holder has none.
func (h *Holder) May(right Right) bool { return h != nil && h.rights&right != 0 }

// Keyring holds the digests of every token.
type Keyring struct {
	// Holders starts with the app token's, then the admin token's.
	Holders []Holder
	// FromFile names the tokens that the environment does not set.
	FromFile []string
}

// File returns where a data folder keeps its generated tokens.
func File(dataDir string) string { return filepath.Join(dataDir, "tokens.env") }

// Load reads each token from the environment, or else from the data folder,
// where it makes those that are missing.
func Load(c *config.Config) (*Keyring, error) {
	k := &Keyring{Holders: []Holder{
		{Env: config.AppTokenEnv, rights: Spend},
		{Env: config.AdminTokenEnv, rights: Spend | Read | Control},
		{Env: config.ReadTokenEnv, rights: Read},
	}}
	for _, token := range c.Tokens {
		holder := Holder{Env: token.Env, Team: token.Team, Environment: token.Environment, rights: Spend}
		if token.ReadOnly {
			holder.rights = Read
		}
		k.Holders = append(k.Holders, holder)
	}

	owners := map[string]string{}
	for i, holder := range k.Holders {
		token, fromFile, err := Lookup(holder.Env, c.DataDir)
		if err == nil && token == "" {
			token, err = generate(holder.Env, c.DataDir)
		}
		if err != nil {
			return nil, err
		}
		if owner, taken := owners[token]; taken {
			return nil, fmt.Errorf("%s and %s hold the same token: give each its own", owner, holder.Env)
		}
		if fromFile {
			k.FromFile = append(k.FromFile, holder.Env)
		}
		owners[token], k.Holders[i].Digest = holder.Env, sha256.Sum256([]byte(token))
	}
	return k, nil
}

// Lookup returns a token from the environment or the data folder, or "".
func Lookup(env, dataDir string) (token string, fromFile bool, err error) {
	if token := strings.TrimSpace(os.Getenv(env)); token != "" {
		return token, false, nil
	}
	text, err := os.ReadFile(File(dataDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", true, fmt.Errorf("cannot read the tokens: %w", err)
	}
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, env+"="); found {
			token = strings.TrimSpace(value)
		}
	}
	return token, true, nil
}

func generate(env, dataDir string) (string, error) {
	token := "cupo_" + rand.Text()
	file, err := os.OpenFile(File(dataDir), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		line := env + "=" + token + "\n"
		if text, _ := os.ReadFile(file.Name()); len(text) > 0 && text[len(text)-1] != '\n' {
			line = "\n" + line // an editor dropped the last line's end
		}
		_, err = file.WriteString(line)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep a new %s: %w", env, err)
	}
	return token, nil
}

// Identify returns the holder of a token, or nil. Its time tells nothing about
// any token's content or length.
func (k *Keyring) Identify(token string) *Holder {
	digest := sha256.Sum256([]byte(token))
	var found *Holder
	for i := range k.Holders {
		if subtle.ConstantTimeCompare(digest[:], k.Holders[i].Digest[:]) == 1 {
			found = &k.Holders[i]
		}
	}
	return found
}

// Secret is a key that nodes with the same app token share, and outsiders lack.
func (k *Keyring) Secret() string { return string(k.Holders[0].Digest[:]) }

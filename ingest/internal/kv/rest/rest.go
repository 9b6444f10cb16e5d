// Package rest reaches one Workers KV namespace through Cloudflare's REST API,
// and tells its failures apart. It never retries: each call is one request, so
// the caller can ration them.
package rest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/cloudflare/cloudflare-go"
)

// MaxValue is the largest value that KV takes.
const MaxValue = 25 << 20

// ErrMissing reports a key that is not there. Every other error is an *Error.
var ErrMissing = errors.New("no such key")

// Namespace is safe for concurrent use.
type Namespace struct {
	api     *cloudflare.API
	account *cloudflare.ResourceContainer
	id      string
}

// Open prepares a client. It makes no request.
func Open(apiURL, accountID, namespaceID, token string) (*Namespace, error) {
	api, err := cloudflare.NewWithAPIToken(token,
		cloudflare.BaseURL(apiURL),
		cloudflare.HTTPClient(&http.Client{Transport: diagnosing{http.DefaultTransport, token}}),
		cloudflare.UsingRetryPolicy(0, 0, 0),
		cloudflare.UsingRateLimit(math.MaxFloat64),
	)
	return &Namespace{api, cloudflare.AccountIdentifier(accountID), namespaceID}, err
}

// Get reads a key.
func (n *Namespace) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := n.api.GetWorkersKV(ctx, n.account, cloudflare.GetWorkersKVParams{NamespaceID: n.id, Key: key})
	return value, explain(err)
}

// Put writes a key that expires. The library's own single write takes no
// lifetime, and its bulk write hides the keys that failed.
func (n *Namespace) Put(ctx context.Context, key string, value []byte, life time.Duration) error {
	path := fmt.Sprintf("/accounts/%s/storage/kv/namespaces/%s/values/%s?expiration_ttl=%d",
		n.account.Identifier, n.id, url.PathEscape(key), int64(max(life, time.Minute).Seconds()))
	reply, err := n.api.Raw(ctx, http.MethodPut, path, value, http.Header{"Content-Type": {"application/octet-stream"}})
	return confirm(reply.Response, err)
}

// Delete removes a key, if it is there.
func (n *Namespace) Delete(ctx context.Context, key string) error {
	err := confirm(n.api.DeleteWorkersKVEntry(ctx, n.account, cloudflare.DeleteWorkersKVEntryParams{NamespaceID: n.id, Key: key}))
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}

// List returns one page of the keys with a prefix, and the cursor of the next
// page, which is "" after the last. An empty page need not be the last.
func (n *Namespace) List(ctx context.Context, prefix, cursor string) (keys []string, next string, err error) {
	page, err := n.api.ListWorkersKVKeys(ctx, n.account, cloudflare.ListWorkersKVsParams{NamespaceID: n.id, Prefix: prefix, Cursor: cursor})
	for _, key := range page.Result {
		keys = append(keys, key.Name)
	}
	return keys, page.Cursor, confirm(page.Response, err)
}

// confirm keeps a 200 that is not a success from passing as one.
func confirm(reply cloudflare.Response, err error) error {
	if err == nil && !reply.Success {
		return &Error{Fault: faultOf(http.StatusOK, reply.Errors), Detail: "the reply does not report success"}
	}
	return explain(err)
}

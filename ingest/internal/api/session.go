package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/cupo-dev/cupo/ingest/internal/auth"
)

const (
	sessionCookie = "cupo_session"
	sessionLife   = 7 * 24 * time.Hour
)

// A session is a browser that showed a token. Nothing is stored: its cookie is
// signed with that token, so any node with the token accepts it, and none does
// once the token is changed.
type session struct {
	holder *auth.Holder
	// claim is the Unix time at which it ends, and a random part.
	claim string
}

func newSession(holder *auth.Holder, now time.Time) *session {
	return &session{holder, strconv.FormatInt(now.Add(sessionLife).Unix(), 10) + "-" + rand.Text()}
}

func (s *session) sign(purpose string) string {
	mac := hmac.New(sha256.New, s.holder.Digest[:])
	mac.Write([]byte(purpose + " " + s.claim))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s *session) cookie() string { return s.claim + "." + s.sign("session") }

// csrf is what this session's forms must carry.
func (s *session) csrf() string { return s.sign("csrf") }

// session returns the request's session, or nil.
func (a *API) session(c echo.Context) *session {
	holders := a.settings.Load().keyring.Holders
	// A browser sends several when services share a host under different prefixes.
	cookies := c.Request().CookiesNamed(sessionCookie)
	for _, cookie := range cookies[:min(len(cookies), 4)] {
		claim, _, _ := strings.Cut(cookie.Value, ".")
		end, _, _ := strings.Cut(claim, "-")
		if unix, err := strconv.ParseInt(end, 10, 64); err != nil || unix <= a.guard.Now().Unix() {
			continue
		}
		for i := range holders {
			if s := (&session{&holders[i], claim}); s.holder.May(auth.Read) && hmac.Equal([]byte(s.cookie()), []byte(cookie.Value)) {
				return s
			}
		}
	}
	return nil
}

// setCookie leaves Path out, so the browser uses the prefix under which it sees the page.
func setCookie(c echo.Context, value string, life time.Duration) {
	c.SetCookie(&http.Cookie{
		Name: sessionCookie, Value: value, MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: c.Scheme() == "https" || strings.HasPrefix(c.Request().Header.Get(echo.HeaderOrigin), "https:"),
	})
}

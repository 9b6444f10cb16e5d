// Package notify sends one message, once, to one channel. Retrying is up to the
// caller. No error from this package holds a token, or a URL's path or query.
package notify

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// timeout bounds one delivery, from dialling to the last byte.
const timeout = 15 * time.Second

// Message is one notice. Title and Text are plain text on every channel.
type Message struct {
	// Key is the same each time a notice is retried, and differs between notices,
	// so that a receiver can drop repeats.
	Key         string
	Title, Text string
	Urgent      bool
	// Payload is the alert's JSON, which is a webhook's body.
	Payload []byte
}

func (m Message) plainText() string { return strings.TrimSpace(m.Title + "\n" + m.Text) }

// Send delivers the message. Any error is an *Error.
func Send(ctx context.Context, c Channel, m Message, now time.Time) error {
	if err := c.Validate(); err != nil {
		return &Error{Permanent: true, text: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var fault *Error
	if c.Kind == Email {
		fault = sendEmail(ctx, c, m, now)
	} else {
		fault = requestFor[c.Kind](c, m, now).send(ctx, now)
	}
	return fault.scrubbed(c.Kind, c.URL, c.Secret)
}

// Ping tells a heartbeat monitor that Cupo is alive. Any error is an *Error.
func Ping(ctx context.Context, url string) error {
	if _, err := parseURL(url, "http", "https"); err != nil {
		return &Error{Permanent: true, text: "heartbeat: " + err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return request{method: http.MethodGet, url: url}.send(ctx, time.Now()).scrubbed("heartbeat", url, "")
}

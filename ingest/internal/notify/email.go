package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"strconv"
	"time"

	"github.com/wneessen/go-mail"
)

var defaultPorts = map[string]string{"smtp": "587", "smtps": "465"}

func sendEmail(ctx context.Context, c Channel, m Message, now time.Time) *Error {
	letter, err := compose(c, m, now)
	if err != nil {
		return &Error{Permanent: true, text: err.Error()}
	}
	client, err := mailClient(ctx, c)
	if err != nil {
		return &Error{Permanent: true, text: err.Error()}
	}
	// Once the server has taken the letter, a rude goodbye is no reason to send it again.
	if err = client.DialAndSendWithContext(ctx, letter); err == nil || letter.IsDelivered() {
		return nil
	}

	var code int
	if refused, ok := errors.AsType[*mail.SendError](err); ok {
		code = refused.ErrorCode()
	} else if refused, ok := errors.AsType[*textproto.Error](err); ok {
		code = refused.Code
	}
	return &Error{Permanent: code/100 == 5, text: cmp.Or(ctx.Err(), err).Error()}
}

func compose(c Channel, m Message, now time.Time) (*mail.Msg, error) {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	letter.Subject(shorten(oneLine(m.Title), maxTitle))
	letter.SetDateWithValue(now)
	// Mailboxes drop a second letter with the same id, which hides a retry.
	id := sha256.Sum256(fmt.Append(nil, m.Key, c.To))
	letter.SetMessageIDWithValue(fmt.Sprintf("%x@cupo.invalid", id[:16]))
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	if m.Urgent {
		letter.SetImportance(mail.ImportanceHigh)
	}
	letter.SetBodyString(mail.TypeTextPlain, m.Text)
	return letter, errors.Join(letter.From(c.From), letter.To(c.To...))
}

func (c Channel) login(server *url.URL) (user, password string) {
	password, _ = server.User.Password()
	return server.User.Username(), cmp.Or(c.Secret, password)
}

func mailClient(ctx context.Context, c Channel) (*mail.Client, error) {
	server, _ := url.Parse(c.URL)
	port, _ := strconv.Atoi(cmp.Or(server.Port(), defaultPorts[server.Scheme]))
	user, password := c.login(server)
	options := []mail.Option{
		mail.WithPort(port),
		mail.WithTLSPolicy(startTLSPolicy(server, password != "")),
		mail.WithDialContextFunc(dialer(ctx, server.Scheme == "smtps")),
	}
	if user != "" {
		options = append(options, mail.WithUsername(user), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return mail.NewClient(server.Hostname(), options...)
}

// startTLSPolicy never lets a password leave this machine in the clear.
func startTLSPolicy(server *url.URL, hasPassword bool) mail.TLSPolicy {
	switch host := server.Hostname(); {
	case server.Scheme == "smtps", host == "localhost", net.ParseIP(host).IsLoopback():
		return mail.NoTLS
	case hasPassword:
		return mail.TLSMandatory
	default:
		return mail.TLSOpportunistic
	}
}

// dialer closes the connection when the delivery ends. go-mail heeds a context
// only while it dials, and leaves the connection open after a failed login.
func dialer(delivery context.Context, implicitTLS bool) mail.DialContextFunc {
	dial := new(net.Dialer).DialContext
	if implicitTLS {
		dial = new(tls.Dialer).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(delivery, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

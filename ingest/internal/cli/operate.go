package cli

import (
	"fmt"
	"net/url"
	"os/user"

	"github.com/cupo-dev/cupo/ingest/internal/store/disk"
	"github.com/cupo-dev/cupo/shared/amount"
	"github.com/cupo-dev/cupo/shared/wire"
)

type reportCommand struct {
	appearance
	Period string `help:"today (the default), 7d, 30d, or window for the contract's own."`
	From   string `placeholder:"DATE" help:"The first day, or an RFC 3339 time."`
	To     string `placeholder:"DATE" help:"The last day, or an RFC 3339 time."`
	remote
}

func (c reportCommand) Run(s *session) error {
	query := url.Values{}
	for name, value := range map[string]string{"format": c.Format, "lang": c.Language, "period": c.Period, "from": c.From, "to": c.To} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return c.call(s, "/report?"+query.Encode(), nil, s.stdout)
}

// signature is the flags of a change made by hand.
type signature struct {
	Reason string `required:"" help:"Why. It is kept in the log of adjustments."`
	Author string `help:"Who. By default, your user name."`
}

func (f signature) wire() wire.Signature {
	if me, err := user.Current(); err == nil && f.Author == "" {
		f.Author = me.Username
	}
	return wire.Signature{Author: f.Author, Reason: f.Reason}
}

type adjustCommand struct {
	Provider string         `arg:"" help:"The provider's name in the config."`
	Used     *amount.Amount `xor:"change" required:"" placeholder:"N" help:"What is used so far in this window, as the provider says."`
	TopUp    *amount.Amount `xor:"change" required:"" placeholder:"N" help:"How much to raise the limit by, for this window."`
	signature
	remote
}

func (c adjustCommand) Run(s *session) error {
	var r wire.AdjustReply
	if err := c.post(s, "/adjust", wire.Adjust{Provider: c.Provider, Used: c.Used, TopUp: c.TopUp, Signature: c.wire()}, &r); err != nil {
		return err
	}
	_, err := fmt.Fprintf(s.stdout, "%s: %v of %v %s used this %s; %v left until %s.\n",
		r.Provider, r.Used, r.Max, r.Unit, r.Per, r.Remaining, r.ResetsAt.Format("2006-01-02 15:04 -07:00"))
	return err
}

type pauseCommand struct {
	Consumer string `arg:"" help:"crawler, crawler:GROUP, job, job:NAME or team:NAME."`
	signature
	remote
}

func (c pauseCommand) Run(s *session) error { return c.send(s, "/pause", "Paused") }

func (c pauseCommand) send(s *session, route, done string) error {
	var reply wire.PauseReply
	if err := c.post(s, route, wire.Pause{Consumer: c.Consumer, Signature: c.wire()}, &reply); err != nil {
		return err
	}
	_, err := fmt.Fprintf(s.stdout, "%s %s.\n", done, reply.Consumer)
	if reply.Note != "" {
		fmt.Fprintln(s.stderr, "warning:", reply.Note)
	}
	return err
}

type resumeCommand pauseCommand

func (c resumeCommand) Run(s *session) error { return pauseCommand(c).send(s, "/resume", "Resumed") }

type backupCommand struct {
	File string `arg:"" help:"Where to write the copy. It must not exist yet."`
}

func (c backupCommand) Run(s *session) error {
	config, err := s.config()
	if err != nil {
		return err
	}
	if err := disk.Backup(config.DataDir, c.File); err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.stdout, "Wrote %s. To restore it, put it in an empty data folder as %s.\n", c.File, disk.Name)
	return err
}

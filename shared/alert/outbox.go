package alert

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Lease is how long a claim keeps other nodes off a delivery, unless it is renewed.
	Lease = 5 * time.Second

	firstWait, longestWait               = time.Second, 5 * time.Minute
	firstRefusedWait, longestRefusedWait = 30 * time.Second, time.Hour
	longestRetryAfter                    = 24 * time.Hour
	// patience is how long a delivery is tried. It spans a long weekend.
	patience = 4 * 24 * time.Hour
)

// Delivery is the state of one notice on one channel.
type Delivery struct {
	Channel
	// Done is true when it was sent or, with an Error, given up.
	Done     bool   `json:"done,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
	// Refused is true when the receiver rejected the message itself.
	Refused bool `json:"refused,omitempty"`
	// Due is when it may next be claimed: after a wait, or when the Holder's lease ends.
	Due    time.Time `json:"due,omitzero"`
	Holder string    `json:"holder,omitempty"`
}

func (d *Delivery) state() string {
	switch {
	case d.Done && d.Error == "":
		return "sent"
	case d.Done || d.Refused:
		return "failed"
	default:
		return "pending"
	}
}

// Parcel is a delivery that a node has claimed.
type Parcel struct {
	Alert *Alert
	// Channel is the delivery's own, and To where it now goes.
	Channel, To string
}

// Courier is a node that delivers.
type Courier struct {
	Node string
	// Sole is true when no other node can share the store, so any other's lease is a dead process's.
	Sole  bool
	Rules []Rule
}

// route returns the ID of the channel that a delivery goes to, or "" if this
// node's config has none. An address that was mended takes over from the old one.
func (c *Courier) route(n *Notice, d *Delivery) (mended string) {
	for _, rule := range c.Rules {
		for _, channel := range rule.Channels {
			if channel == d.Channel {
				return channel.ID
			}
			taken := slices.ContainsFunc(n.Deliveries, func(other *Delivery) bool { return other.Channel == channel })
			if rule.ID == n.Rule && channel.Kind == d.Kind && !taken {
				mended = cmp.Or(mended, channel.ID)
			}
		}
	}
	return mended
}

// due visits the deliveries that a courier should act on now. Each channel gets
// its notices one at a time and in order, except that one which it refuses holds
// up only its own recovery notice.
func (j *Journal) due(c *Courier, now time.Time, visit func(n *Notice, d *Delivery, to string)) {
	type line struct{ channel, key string }
	blocked := map[line]bool{}
	for _, n := range j.Notices {
		for _, d := range n.Deliveries {
			whole, own := line{channel: d.ID}, line{d.ID, n.Summary.Key}
			if d.Done || blocked[whole] || blocked[own] {
				continue
			}
			blocked[own] = true
			to := c.route(n, d)
			orphaned := c.Sole && d.Holder != "" && d.Holder != c.Node
			if (to != "" || n.expired(now)) && (!now.Before(d.Due) || orphaned) {
				visit(n, d, to)
			}
			blocked[whole] = !d.Refused || d.Holder != ""
		}
	}
}

func (n *Notice) expired(now time.Time) bool { return now.Sub(n.Summary.At) > patience }

// HasWork reports whether Claim would change anything.
func (j *Journal) HasWork(c *Courier, now time.Time) (work bool) {
	j.due(c, now, func(*Notice, *Delivery, string) { work = true })
	return work
}

// Claim leases the deliveries that are due, and gives up on those that are too old.
func (j *Journal) Claim(c *Courier, now time.Time) (parcels []Parcel) {
	j.due(c, now, func(n *Notice, d *Delivery, to string) {
		if n.expired(now) && (d.Attempts > 0 || to == "") {
			d.Done, d.Holder, d.Error = true, "", "given up: "+cmp.Or(d.Error, "it could not be sent in four days")
			return
		}
		d.Holder, d.Due = c.Node, now.Add(Lease)
		d.Attempts++
		parcels = append(parcels, Parcel{n.Alert, d.ID, to})
	})
	return parcels
}

// find returns the parcel's delivery, unless that is done or gone.
func (j *Journal) find(p *Parcel) *Delivery {
	for _, n := range j.Notices {
		for _, d := range n.Deliveries {
			if n.ID == p.Alert.ID && d.ID == p.Channel && !d.Done {
				return d
			}
		}
	}
	return nil
}

// Renew extends a node's lease on a delivery that is still under way.
func (j *Journal) Renew(p *Parcel, node string, now time.Time) {
	if d := j.find(p); d != nil && d.Holder == node {
		d.Due = now.Add(Lease)
	}
}

// Sent notes that a parcel arrived.
func (j *Journal) Sent(p *Parcel) {
	if d := j.find(p); d != nil {
		*d = Delivery{Channel: d.Channel, Done: true, Attempts: d.Attempts}
	}
}

// Failure is why a parcel did not arrive.
type Failure struct {
	Error string
	// Refused is true when the receiver rejected the message itself.
	Refused    bool
	RetryAfter time.Duration
}

// Failed notes that a parcel did not arrive, and when to try again.
func (j *Journal) Failed(p *Parcel, node string, f Failure, now time.Time) {
	d := j.find(p)
	if d == nil || d.Holder != node {
		return
	}
	first, longest := firstWait, longestWait
	if f.Refused {
		first, longest = firstRefusedWait, longestRefusedWait
	}
	wait := max(min(first<<min(d.Attempts-1, 16), longest), min(f.RetryAfter, longestRetryAfter))
	d.Holder, d.Due, d.Error, d.Refused = "", now.Add(wait), f.Error, f.Refused
}

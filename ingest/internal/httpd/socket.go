package httpd

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

type sockets struct{ net.Listener }

func (l sockets) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &socket{Conn: accepted, exchange: newExchange(accepted.RemoteAddr())}, nil
}

// A socket is a connection, with the memory that its requests reuse.
type socket struct {
	net.Conn
	exchange *exchange
	// unread is set when the client may still be sending.
	unread atomic.Bool
}

// Close gives a client that is still sending a moment to read its refusal.
// Closing at once would reset the connection, and lose the reply.
func (s *socket) Close() error {
	const linger = 500 * time.Millisecond
	if tcp, ok := s.Conn.(*net.TCPConn); ok && s.unread.Load() && tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
	return s.Conn.Close()
}

//go:build linux

package main

import (
	"encoding/json"
	"net"
	"slices"

	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

// witnesses are all who listen: those with a connection, and anyone on the guest's network.
type witnesses struct {
	multicast *net.UDPConn
	accepted  chan net.Conn
	connected []net.Conn
}

func listen() (*witnesses, error) {
	listener, err := net.ListenTCP("tcp6", &net.TCPAddr{Port: report.Port})
	if err != nil {
		return nil, err
	}
	w := &witnesses{accepted: make(chan net.Conn, 8)}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				w.accepted <- conn
			}
		}
	}()
	w.multicast, err = net.ListenUDP("udp6", nil)
	return w, err
}

func (w *witnesses) send(r report.Report) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// It fails while the guest has no network, which is for the witness to notice.
	_, _ = w.multicast.WriteToUDP(line, &net.UDPAddr{IP: net.IPv6linklocalallnodes, Port: report.Port, Zone: card})
	for len(w.accepted) > 0 {
		w.connected = append(w.connected, <-w.accepted)
	}
	w.connected = slices.DeleteFunc(w.connected, func(conn net.Conn) bool {
		_, err := conn.Write(line)
		if err != nil {
			_ = conn.Close()
		}
		return err != nil
	})
	return nil
}

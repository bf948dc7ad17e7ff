// Package witness watches guests as their tenant would: over their network, and with no code of the operators.
//
// It holds a TCP connection to each guest, on which the guest acknowledges every write to its disk.
// Guests also multicast those reports, so that the witness hears a second copy that it has no connection to.
package witness

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

const answerTimeout = 5 * time.Minute

// Witness watches one guest.
type Witness struct {
	address netip.Addr

	mu      sync.Mutex
	history history
	conn    net.Conn
}

// Watch follows the guest with a MAC address, on one of the lab's bridges, until ctx ends.
func Watch(ctx context.Context, bridge string, mac net.HardwareAddr) (*Witness, error) {
	card, err := net.InterfaceByName(bridge)
	if err != nil {
		return nil, err
	}
	multicast, err := net.ListenMulticastUDP("udp6", card, &net.UDPAddr{IP: net.IPv6linklocalallnodes, Port: report.Port})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = multicast.Close() })
	w := &Witness{address: linkLocal(mac, bridge)}
	go w.listen(multicast)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(report.Interval) {
			w.follow(ctx)
		}
	}()
	return w, nil
}

// Record returns what the witness knows so far.
func (w *Witness) Record() Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	record := w.history.Record
	record.Boots = slices.Clone(record.Boots)
	return record
}

// AwaitAnswer returns the Record once the guest has acknowledged a new write.
// A verdict needs this: the Record of a guest that has just died looks healthy.
func (w *Witness) AwaitAnswer(ctx context.Context) (Record, error) {
	asked, before := time.Now(), w.Record()
	var record Record
	err := lab.Poll(ctx, answerTimeout, func(context.Context) error {
		if record = w.Record(); record.Answered.Before(asked) || record.LastWrite == before.LastWrite {
			return fmt.Errorf("the guest at %s does not answer", w.address)
		}
		return nil
	})
	return record, err
}

func (w *Witness) listen(multicast *net.UDPConn) {
	packet := make([]byte, 1500)
	for {
		n, from, err := multicast.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		var r report.Report
		if from.Addr() != w.address || json.Unmarshal(packet[:n], &r) != nil {
			continue
		}
		w.mu.Lock()
		// A guest that lost its power has not closed its connection.
		if w.history.hear(r) && len(w.history.Boots) > 1 && w.conn != nil {
			_ = w.conn.Close()
		}
		w.mu.Unlock()
	}
}

// follow reads reports for as long as one connection lasts.
func (w *Witness) follow(ctx context.Context) {
	// Without keep-alive probes, a paused guest keeps its connection.
	dialer := net.Dialer{Timeout: time.Second, KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, "tcp6", netip.AddrPortFrom(w.address, report.Port).String())
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	w.mu.Lock()
	w.conn = conn
	w.history.Connections++
	w.mu.Unlock()

	for stream := json.NewDecoder(conn); ; {
		var r report.Report
		if stream.Decode(&r) != nil {
			return
		}
		w.mu.Lock()
		w.history.answer(r, time.Now())
		w.mu.Unlock()
	}
}

// linkLocal is the IPv6 address that a card derives from its MAC address (RFC 4291, appendix A).
func linkLocal(mac net.HardwareAddr, zone string) netip.Addr {
	return netip.AddrFrom16([16]byte{0xfe, 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}).WithZone(zone)
}

package node

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAnswer(t *testing.T) {
	resolve := func(service client.ObjectKey) (netip.Addr, error) {
		switch service.String() {
		case "cloud/heat":
			return netip.MustParseAddr("10.96.0.7"), nil
		case "cloud/broken":
			return netip.Addr{}, errors.New("the API server is down")
		}
		return netip.Addr{}, errNoSuchName
	}
	for _, tt := range []struct {
		name    string
		kind    dnsmessage.Type
		code    dnsmessage.RCode
		answers int
	}{
		{"Heat.cloud.svc.cluster.local.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, 1},
		{"heat.cloud.svc.cluster.local.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, 0},
		{"heat.cloud.svc.svc.cluster.local.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{"heat.cloud.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{"nova.cloud.svc.cluster.local.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{"broken.cloud.svc.cluster.local.", dnsmessage.TypeA, dnsmessage.RCodeServerFailure, 0},
	} {
		message := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(tt.name), Type: tt.kind, Class: dnsmessage.ClassINET}}}
		query, err := message.Pack()
		require.NoError(t, err)
		reply, err := answer(query, resolve)
		require.NoError(t, err)
		require.NoError(t, message.Unpack(reply))
		assert.Equal(t, tt.code, message.RCode, tt.name)
		require.Len(t, message.Answers, tt.answers, tt.name)
		for _, record := range message.Answers {
			assert.Equal(t, &dnsmessage.AResource{A: [4]byte{10, 96, 0, 7}}, record.Body)
		}
	}
}

package workload

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func kubeconfig(server, cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
		clusters: [{name: a, cluster: {server: %q, %s}}], users: [{name: a, user: {%s}}]}`, server, cluster, user)
}

func serve(t *testing.T, handler http.HandlerFunc) []byte {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return kubeconfig(server.URL, "", "")
}

func TestOnlyASelfContainedKubeconfigIsAccepted(t *testing.T) {
	const server = "https://127.0.0.1"
	_, err := NewClient(kubeconfig(server, "", "token: hunter2"))
	require.NoError(t, err)

	for _, test := range []struct{ cluster, user, refusal string }{
		{"certificate-authority: hunter2", "", "names a file"},
		{"", "client-certificate: hunter2", "names a file"},
		{"", "client-key: hunter2", "names a file"},
		{"", "tokenFile: hunter2", "names a file"},
		{"", "exec: {command: hunter2}", "or a program"},
		{"", "auth-provider: {name: hunter2}", "or a program"},
		{"", "token: &a hunter2, as-groups: [*a, *a]", "aliases"},
		{"", "token: " + strings.Repeat("hunter2", 50_000), "larger than"},
		{"", "token: [hunter2]", "not a kubeconfig"},
		{"certificate-authority-data: aHVudGVyMg==", "", "certificates"},
	} {
		_, err := NewClient(kubeconfig(server, test.cluster, test.user))
		require.ErrorContains(t, err, test.refusal)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestADamagedKubeconfigIsNeverRepeated(t *testing.T) {
	whole := string(kubeconfig("https://127.0.0.1", "", "token: hunter2"))
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(whole)).Draw(t, "from")
		to := rapid.IntRange(from, len(whole)).Draw(t, "to")
		_, err := NewClient([]byte(whole[:from] + rapid.StringMatching(`(null|[][{}:,&*!"a \n]){0,4}`).Draw(t, "text") + whole[to:]))
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
	})
}

func TestRepliesAreBounded(t *testing.T) {
	var serial atomic.Int32
	page := func(items string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"metadata": {"continue": "more"}, "items": [%s{}]}`, strings.ReplaceAll(items, "#", fmt.Sprint(serial.Add(1))))
		}
	}
	var many strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&many, `{"metadata": {"name": "#-%d"}},`, i)
	}
	for name, test := range map[string]struct {
		reply   http.HandlerFunc
		refusal string
	}{
		"endless pages":   {page(""), "over 100 pages"},
		"endless Nodes":   {page(many.String()), "too large"},
		"countless items": {page(strings.Repeat("{},", 1_000_000)), "too large"},
		"a long name":     {page(`{"metadata": {"name": "` + strings.Repeat("a", 1000) + `"}},`), "too large"},
		"an endless body": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 4096))
			}
		}, "too large"},
	} {
		client, err := NewClient(serve(t, test.reply))
		require.NoError(t, err)
		_, err = client.list(t.Context())
		require.ErrorContains(t, err, test.refusal, name)
	}
}

// kubeconfigs stands for a management cluster that has one Secret for each name.
type kubeconfigs map[string][]byte

func (k kubeconfigs) Kubeconfig(_ context.Context, cluster types.NamespacedName) ([]byte, error) {
	return k[cluster.Name], nil
}
func (kubeconfigs) Exists(context.Context, types.NamespacedName) bool                   { return true }
func (kubeconfigs) AwaitsNode(context.Context, types.NamespacedName) bool               { return false }
func (kubeconfigs) ConnectionChanged(context.Context, types.NamespacedName)             {}
func (kubeconfigs) NodesChanged(context.Context, types.NamespacedName, map[string]bool) {}

func TestEachClusterIsPolledApart(t *testing.T) {
	var down atomic.Bool
	m := NewMonitor(kubeconfigs{
		"silent": serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
		"sound": serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(w, "{}")
		}),
	}, time.Millisecond, 10*time.Millisecond)
	go func() { assert.NoError(t, m.Start(t.Context())) }()
	await := func(name, state string) {
		require.Eventually(t, func() bool {
			_, err := m.Client(types.NamespacedName{Name: name})
			return fmt.Sprint(err) == state
		}, time.Minute, time.Millisecond)
	}

	await("silent", ErrUntried.Error())
	await("sound", "<nil>")
	down.Store(true)
	await("sound", "HTTP 502")
	down.Store(false)
	await("sound", "<nil>")
}

package outbound_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/pkg/outbound"
)

func TestTransport(t *testing.T) {
	foreign := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") }))
	defer foreign.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s", r.Method, body)
	})
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusMovedPermanently))
	mux.Handle("/see-other", http.RedirectHandler("/echo", http.StatusSeeOther))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(foreign.URL, http.StatusTemporaryRedirect))
	mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	origin, err := url.Parse(server.URL)
	require.NoError(t, err)

	following := outbound.Transport{FollowRedirects: true}
	for name, tc := range map[string]struct {
		transport outbound.Transport
		url, want string
		wantErr   error
	}{
		"a redirect keeps method and body": {transport: following, url: server.URL + "/moved", want: "POST reset"},
		"see other does not act twice":     {transport: following, url: server.URL + "/see-other", want: "GET "},
		"redirects are off by default":     {url: server.URL + "/moved", wantErr: outbound.ErrRedirected},
		"a loop ends":                      {transport: following, url: server.URL + "/loop", wantErr: outbound.ErrRedirected},
		"no redirect to another origin":    {transport: following, url: server.URL + "/away", wantErr: outbound.ErrForeignOrigin},
		"no link to another origin":        {transport: outbound.Transport{Origin: origin}, url: foreign.URL, wantErr: outbound.ErrForeignOrigin},
		"a body at the limit":              {transport: outbound.Transport{MaxBodyBytes: 10}, url: server.URL + "/echo", want: "POST reset"},
		"a body above the limit":           {transport: outbound.Transport{MaxBodyBytes: 9}, url: server.URL + "/echo", wantErr: outbound.ErrBodyTooLarge},
		"a body that never ends":           {transport: outbound.Transport{Timeout: 100 * time.Millisecond}, url: server.URL + "/slow", wantErr: context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := post(t.Context(), &tc.transport, tc.url)
			require.ErrorIs(t, err, tc.wantErr)
			assert.Equal(t, tc.want, got)
		})
	}
}

func post(ctx context.Context, transport http.RoundTripper, target string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader("reset"))
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

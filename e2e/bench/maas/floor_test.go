//go:build e2e

package maas

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
)

// workers is the operator's default --concurrency.
const workers = 8

const userData = "#cloud-config\n"

// floor times a bare client that makes the provider's writes, to MAAS and to each MaasMachine,
// and reads each server back. It reads no Secret, confirms nothing and records no event.
func (s *site) floor(b *testing.B) time.Duration {
	start := time.Now()
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(workers)
	for _, m := range s.machines {
		group.Go(func() error { return s.provision(ctx, m) })
	}
	require.NoError(b, group.Wait())
	return time.Since(start)
}

func (s *site) provision(ctx context.Context, m *maasv1.MaasMachine) error {
	var id string
	merge := func(format string, args ...any) client.Patch {
		return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	}
	report := func(conditions ...string) error {
		for i, kind := range conditions {
			conditions[i] = fmt.Sprintf(`{"type": %q, "status": "True", "reason": "Floor", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}`, kind)
		}
		return s.Status().Patch(ctx, m, merge(`{"status": {"systemID": %q, "conditions": [%s]}}`, id, strings.Join(conditions, ",")))
	}
	call := func(method, path string, form url.Values) (err error) {
		id, err = s.call(ctx, method, path, form)
		return err
	}
	deployment := url.Values{"distro_series": {capi.Image}, "user_data": {base64.StdEncoding.EncodeToString([]byte(userData))}}

	for _, step := range []func() error{
		func() error {
			return s.Patch(ctx, m, merge(`{"metadata": {"annotations": {%q: %q}}}`, maasv1.TokenAnnotation, m.Name))
		},
		func() error { return call(http.MethodPost, "?op=allocate", url.Values{"agent_name": {m.Name}}) },
		func() error {
			return call(http.MethodPost, id+"/?op=set_workload_annotations", url.Values{"token": {m.Name}})
		},
		func() error { return call(http.MethodPost, id+"/?op=deploy", deployment) },
		func() error { return report("Ready", "Paused", "Reconciling") },
		func() error { return call(http.MethodGet, id+"/", nil) },
		func() error { return s.Patch(ctx, m, merge(`{"spec": {"providerID": "maas:///az1/%s"}}`, id)) },
		func() error { return report("Ready", "Paused", maasv1.ServerObservedCondition) },
		func() error {
			return report("Ready", "Paused", maasv1.ServerObservedCondition, maasv1.NodeLinkedCondition)
		},
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

var transport = &http.Transport{MaxIdleConnsPerHost: workers}

// call returns the system ID of the machine in the reply.
func (s *site) call(ctx context.Context, method, path string, form url.Values) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.sim.URL()+"/api/2.0/machines/"+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	key := strings.Split(capi.UserKey, ":")
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization", fmt.Sprintf(`OAuth oauth_signature_method="PLAINTEXT", oauth_consumer_key=%q, oauth_token=%q, `+
		`oauth_signature="%%26%s", oauth_nonce=%q, oauth_timestamp="%d"`, key[0], key[1], key[2], rand.Text(), time.Now().Unix()))
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	var machine struct {
		SystemID string `json:"system_id"`
	}
	err = json.NewDecoder(resp.Body).Decode(&machine)
	return machine.SystemID, err
}

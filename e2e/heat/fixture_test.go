//go:build e2e

// Package heat_test runs the real Heat, as the operator deploys it.
package heat_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/heat"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

const stackName = "story"

// template needs the encryption key, for its hidden parameter and its random
// string, and the stack domain's administrator, for a new user with each handle.
const template = `heat_template_version: 2021-04-16
parameters:
  secret: {type: string, hidden: true, default: hush}
resources:
  random: {type: "OS::Heat::RandomString"}
  cfn: {type: "AWS::CloudFormation::WaitConditionHandle"}
  handle%[1]d: {type: "OS::Heat::WaitConditionHandle"}
outputs:
  revision: {value: "%[1]d"}
  random: {value: {get_attr: [random, value]}}
  signal: {value: {get_attr: [handle%[1]d, endpoint]}}
  token: {value: {get_attr: [handle%[1]d, token]}}
  cfn: {value: {get_resource: cfn}}
`

// fixture is one Heat that serves HTTPS, and the stack that lives through all that happens to it.
type fixture struct {
	*labtest.Env

	t     *testing.T
	cloud *labtest.Cloud
	site  heat.Site
	heat  *heatv1.Heat
	https *http.Client

	revision int
	outputs  map[string]string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, cloud: labtest.OpenStack(t)}
	name := labtest.UniqueName(t)
	f.site = heat.Site{Lab: labtest.Lab(t), Cloud: f.cloud.Cloud, Name: name, Region: name}
	t.Cleanup(func() { assert.NoError(t, f.site.Remove(context.WithoutCancel(t.Context()))) })
	require.NoError(t, f.site.Create(t.Context()))
	f.Env = labtest.New(t, heatv1.AddToScheme)
	f.Timeout = 10 * time.Minute

	var err error
	f.heat, err = f.site.Heat()
	require.NoError(t, err)
	f.Create(f.site.Secrets()...)
	f.serveHTTPS()
	return f
}

func (f *fixture) serveHTTPS() {
	certificate, key, err := cert.GenerateSelfSignedCertKey("*."+f.Namespace+".svc", nil, nil)
	require.NoError(f.t, err)
	f.Create(kube.Secret("tls", map[string]string{"tls.crt": string(certificate), "tls.key": string(key), "ca.crt": string(certificate)}))
	f.heat.Spec.HeatAPI.CertificateRef = &meta.LocalObjectReference{Name: "tls"}
	f.heat.Spec.HeatCfnAPI.CertificateRef = &meta.LocalObjectReference{Name: "tls"}

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	f.https = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	// The client sees this folder as /tmp.
	caFile := f.Lab.Path("openstack", "tmp", f.Namespace+".crt")
	require.NoError(f.t, os.WriteFile(caFile, certificate, 0o644))
	f.t.Cleanup(func() { assert.NoError(f.t, os.Remove(caFile)) })
}

func (f *fixture) openstack(ctx context.Context, stdin string, args ...string) (string, error) {
	return f.site.Client(ctx, stdin, append([]string{"--os-cacert=/tmp/" + f.Namespace + ".crt"}, args...)...)
}

// writeStack creates or updates the stack with the client, and requires that what it had stored is still readable.
func (f *fixture) writeStack(action string) {
	f.t.Helper()
	f.revision++
	_, err := f.openstack(f.t.Context(), fmt.Sprintf(template, f.revision), "stack", action, "--template=/dev/stdin", stackName)
	require.NoError(f.t, err)

	outputs := map[string]string{}
	f.Eventually("the stack's "+action+" is complete", func(ctx context.Context) error { return f.readStack(ctx, outputs) })
	require.Equal(f.t, fmt.Sprint(f.revision), outputs["revision"])
	require.NotEmpty(f.t, outputs["random"])
	if f.outputs != nil {
		require.Equal(f.t, f.outputs["random"], outputs["random"])
	}
	f.outputs = outputs
}

func (f *fixture) readStack(ctx context.Context, outputs map[string]string) error {
	text, err := f.openstack(ctx, "", "stack", "show", "--format=json", stackName)
	if err != nil {
		return lab.Fatal(err)
	}
	var stack struct {
		Status  string `json:"stack_status"`
		Reason  string `json:"stack_status_reason"`
		Outputs []struct {
			Key   string `json:"output_key"`
			Value string `json:"output_value"`
		} `json:"outputs"`
	}
	if err := json.Unmarshal([]byte(text), &stack); err != nil {
		return lab.Fatal(err)
	}
	for _, output := range stack.Outputs {
		outputs[output.Key] = output.Value
	}
	switch state := fmt.Errorf("it is %s: %s", stack.Status, stack.Reason); {
	case strings.HasSuffix(stack.Status, "_COMPLETE"):
		return nil
	case strings.HasSuffix(stack.Status, "_FAILED"):
		return lab.Fatal(state)
	default:
		return state
	}
}

func (f *fixture) call(method, url, body string, header http.Header) (int, string) {
	f.t.Helper()
	req, err := http.NewRequestWithContext(f.t.Context(), method, url, strings.NewReader(body))
	require.NoError(f.t, err)
	req.Header = header
	resp, err := f.https.Do(req)
	require.NoError(f.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	require.NoError(f.t, err)
	return resp.StatusCode, string(reply)
}

// set changes one key of a Secret, and returns what it held.
func (f *fixture) set(name, key, value string) (old string) {
	f.t.Helper()
	secret := kube.Secret(name, nil)
	f.Update(secret, func() { old, secret.Data[key] = string(secret.Data[key]), []byte(value) })
	return old
}

// refused waits until the Heat is not Ready for that reason, and returns the message.
func (f *fixture) refused(reason string) string {
	f.t.Helper()
	f.WaitCondition(f.heat, meta.ReadyCondition, metav1.ConditionFalse, reason)
	message := f.heat.Status.Condition(meta.ReadyCondition).Message
	f.t.Logf("%s: %s", reason, message)
	return message
}

// pods returns the daemons' pods that are not stopping.
func (f *fixture) pods() (uids []types.UID) {
	f.t.Helper()
	var pods corev1.PodList
	require.NoError(f.t, f.Client.List(f.t.Context(), &pods, client.HasLabels{"pod-template-hash"}))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp.IsZero() {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

// stopped waits until the pods that were replaced have gone, so that they can't be the ones to answer.
func (f *fixture) stopped(remaining int) {
	f.t.Helper()
	f.Eventually("the old pods have stopped", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := f.Client.List(ctx, &pods, client.HasLabels{"pod-template-hash"}); err != nil || len(pods.Items) == remaining {
			return err
		}
		return fmt.Errorf("there are %d pods", len(pods.Items))
	})
}

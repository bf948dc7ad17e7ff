// Package labtest gives a black-box test or benchmark its own namespace in the running lab.
package labtest

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/e2e/internal/component/operator"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Env is one test's part of the lab. Its methods fail the test rather than return errors.
type Env struct {
	Lab *lab.Lab
	// Client is uncached, and confined to Namespace where a kind is namespaced.
	Client client.Client
	// Cluster is uncached, and reaches every namespace.
	Cluster client.WithWatch
	// Namespace enforces restricted Pod Security. It is deleted when the test ends.
	Namespace string
	// Timeout bounds each wait. It starts as kube.Timeout.
	Timeout time.Duration

	tb testing.TB
}

// Lab returns the running lab, and fails the test if it cannot be reached.
func Lab(tb testing.TB) *lab.Lab {
	tb.Helper()
	l, err := lab.Open()
	require.NoError(tb, err)
	if !l.Running(tb.Context()) || !l.Reachable() {
		tb.Fatal("this test runs inside the lab: use `make e2e`, or `make lab-up LAB=full` and `.lab/bin/lab exec -- go test -tags e2e …`")
	}
	return l
}

// New makes a namespace for the test. Pass the AddToScheme of each API that it uses.
// Clean-ups run in reverse, so set up first whatever the finalizers of its objects need.
func New(tb testing.TB, apis ...kube.AddToScheme) *Env {
	tb.Helper()
	e := &Env{Lab: Lab(tb), Namespace: UniqueName(tb), Timeout: kube.Timeout, tb: tb}
	var err error
	e.Cluster, err = kube.NewClient(e.Lab.Kubeconfig(), apis...)
	require.NoError(tb, err)
	e.Client = client.NewNamespacedClient(e.Cluster, e.Namespace)

	require.NoError(tb, kube.CreateNamespace(tb.Context(), e.Cluster, e.Namespace))
	tb.Cleanup(func() {
		ctx := context.WithoutCancel(tb.Context())
		if tb.Failed() {
			e.report(ctx)
		}
		assert.NoError(tb, kube.DeleteNamespace(ctx, e.Cluster, e.Namespace))
	})
	return e
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// UniqueName returns a new DNS label, of at most 30 characters, that recalls the test's name.
func UniqueName(tb testing.TB) string {
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(tb.Name(), "Test")), "-")
	return strings.Trim(name[:min(len(name), 24)], "-") + "-" + rand.String(5)
}

// Create creates objects in the test's namespace.
func (e *Env) Create(objects ...client.Object) {
	e.tb.Helper()
	for _, object := range objects {
		require.NoError(e.tb, e.Client.Create(e.tb.Context(), object), "creating %s", kube.Describe(object))
	}
}

// Apply applies YAML manifests in the test's namespace.
func (e *Env) Apply(manifests string) {
	e.tb.Helper()
	require.NoError(e.tb, e.Lab.Apply(e.tb.Context(), manifests, "--namespace="+e.Namespace))
}

// Get fills in an object, of which only the name need be set.
func (e *Env) Get(object client.Object) {
	e.tb.Helper()
	require.NoError(e.tb, kube.Refresh(e.tb.Context(), e.reader(object), object))
}

// Update reads an object, calls edit and writes it, again if another writer came between.
func (e *Env) Update(object client.Object, edit func()) {
	e.tb.Helper()
	backoff := retry.DefaultBackoff
	backoff.Steps, backoff.Factor = 12, 1.5
	require.NoError(e.tb, retry.RetryOnConflict(backoff, func() error {
		e.Get(object)
		edit()
		return e.Cluster.Update(e.tb.Context(), object)
	}))
}

// Delete deletes an object and waits until it has gone.
func (e *Env) Delete(object client.Object) {
	e.tb.Helper()
	require.NoError(e.tb, e.Client.Delete(e.tb.Context(), object))
	e.WaitGone(object)
}

// WaitGone waits until an object no longer exists.
func (e *Env) WaitGone(object client.Object) {
	e.tb.Helper()
	require.NoError(e.tb, kube.WaitGone(e.tb.Context(), e.reader(object), object))
}

// WaitReady waits for Ready=True, and leaves the object as it was then.
func (e *Env) WaitReady(object client.Object) {
	e.tb.Helper()
	e.WaitCondition(object, "Ready", metav1.ConditionTrue, "")
}

// WaitCondition waits for a condition of the object's present generation. An empty reason matches any.
func (e *Env) WaitCondition(object client.Object, conditionType string, status metav1.ConditionStatus, reason string) {
	e.tb.Helper()
	e.WaitUntil(object, func() error { return kube.HasCondition(object, conditionType, status, reason) })
}

// WaitUntil reads an object, which need not exist yet, until check returns nil.
func (e *Env) WaitUntil(object client.Object, check func() error) {
	e.tb.Helper()
	if err := kube.WaitUntil(e.tb.Context(), e.reader(object), object, e.Timeout, check); err != nil {
		e.tb.Fatal(err)
	}
}

// Eventually waits until probe returns nil. It can give up early with lab.Fatal.
func (e *Env) Eventually(what string, probe lab.Probe) {
	e.tb.Helper()
	if err := lab.Poll(e.tb.Context(), e.Timeout, probe); err != nil {
		e.tb.Fatalf("waiting until %s: %v", what, err)
	}
}

// Consistently fails the test if probe fails at any time during the period.
func (e *Env) Consistently(what string, period time.Duration, probe lab.Probe) {
	e.tb.Helper()
	for end := time.Now().Add(period); ; time.Sleep(time.Second) {
		last := time.Now().After(end)
		require.NoError(e.tb, probe(e.tb.Context()), "expected throughout that %s", what)
		if last {
			return
		}
	}
}

// Kubectl runs kubectl in the test's namespace and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.tb.Helper()
	out, err := e.Lab.Exec(e.tb.Context(), "kubectl", kube.InNamespace(e.Namespace, args)...)
	require.NoError(e.tb, err)
	return out
}

// Plugin returns a function that runs kubectl rackyard in the test's namespace, requires the exit code, and returns the output.
func (e *Env) Plugin() func(code int, args ...string) string {
	e.tb.Helper()
	require.NoError(e.tb, e.Lab.Build(e.tb.Context(), "pkg/cmd/kubectl-rackyard"))
	return func(code int, args ...string) string {
		e.tb.Helper()
		cmd := e.Lab.Command(e.tb.Context(), "kubectl", slices.Concat([]string{"rackyard"}, args, []string{"-n", e.Namespace})...)
		out, err := cmd.CombinedOutput()
		e.tb.Logf("$ kubectl rackyard %v\n%s", args, out)
		require.Equal(e.tb, code, cmd.ProcessState.ExitCode(), err)
		return string(out)
	}
}

// KillOperator sends SIGKILL to an operator, such as "hypervisor", and returns once it runs again.
func (e *Env) KillOperator(name string) {
	e.tb.Helper()
	require.NoError(e.tb, operator.Kill(e.tb.Context(), e.Lab, name))
}

func (e *Env) reader(object client.Object) client.Reader {
	if object.GetNamespace() != "" {
		return e.Cluster
	}
	return e.Client
}

// report logs what a person would look at first.
func (e *Env) report(ctx context.Context) {
	for _, args := range [][]string{
		{"get", "rackyard,jobs,pods", "--output=wide"},
		{"events"},
	} {
		out, err := e.Lab.Exec(ctx, "kubectl", kube.InNamespace(e.Namespace, args)...)
		if err != nil {
			out = err.Error()
		}
		e.tb.Logf("kubectl %s\n%s", strings.Join(args, " "), out)
	}
	e.tb.Logf("what the operators logged about %s:\n%s", e.Namespace, operator.LogsAbout(ctx, e.Lab, e.Namespace))
}

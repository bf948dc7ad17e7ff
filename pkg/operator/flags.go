package operator

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rackyard/rackyard/apis/meta"
)

const (
	defaultConcurrency = 8
	addressOff         = "0"
)

type flags struct {
	namespace      string
	watchFilter    string
	leaderElect    bool
	concurrency    int
	metricsAddress string
	probeAddress   string
	pprofAddress   string
	logLevel       string
}

func (f *flags) register(set *pflag.FlagSet, op Operator) {
	set.StringVar(&f.namespace, "namespace", "", "watch only this namespace (default: all)")
	set.StringVar(&f.watchFilter, "watch-filter", "", "reconcile only objects whose label "+op.filterLabel()+" has this value")
	set.BoolVar(&f.leaderElect, "leader-elect", false, "hold a Lease, so that only one replica acts")
	set.IntVar(&f.concurrency, "concurrency", cmp.Or(op.Concurrency, defaultConcurrency), "objects of one kind that are reconciled at once")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", addressOff, "address of the authenticated HTTPS metrics endpoint, or 0 for none")
	set.StringVar(&f.probeAddress, "health-probe-bind-address", addressOff, "address of /healthz and /readyz, or 0 for none")
	set.StringVar(&f.pprofAddress, "pprof-bind-address", addressOff, "address of Go's profiler, which asks for no credentials, or 0 for none")
	set.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
}

func (f *flags) validate() (slog.Level, error) {
	f.namespace, f.watchFilter = strings.TrimSpace(f.namespace), strings.TrimSpace(f.watchFilter)
	if problems := validation.IsDNS1123Label(f.namespace); f.namespace != "" && len(problems) > 0 {
		return 0, fmt.Errorf("--namespace %q is not a namespace: %s", f.namespace, problems[0])
	}
	if problems := validation.IsValidLabelValue(f.watchFilter); len(problems) > 0 {
		return 0, fmt.Errorf("--watch-filter takes a label's value, not %q: %s", f.watchFilter, problems[0])
	}
	if f.concurrency < 1 {
		return 0, fmt.Errorf("--concurrency must be at least 1, not %d", f.concurrency)
	}
	var level slog.Level
	if level.UnmarshalText([]byte(strings.TrimSpace(f.logLevel))) != nil {
		return 0, fmt.Errorf("--log-level must be debug, info or error, not %q", f.logLevel)
	}
	return level, nil
}

func (op Operator) filterLabel() string { return cmp.Or(op.WatchFilterLabel, meta.WatchFilterLabel) }

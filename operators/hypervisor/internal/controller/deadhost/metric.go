package deadhost

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

var latchDesc = prometheus.NewDesc("rackyard_hypervisor_failover_latched",
	"Whether automatic failover has stopped until a person acknowledges an outage.", []string{"namespace", "fleet"}, nil)

// latchGauge reads the cache at each scrape, so that no series outlives its Fleet.
type latchGauge struct{ cache client.Reader }

func (g latchGauge) export(ctx context.Context) error {
	// Registering fails only if another manager in this process exports the gauge.
	if metrics.Registry.Register(g) == nil {
		defer metrics.Registry.Unregister(g)
	}
	<-ctx.Done()
	return nil
}

func (g latchGauge) Describe(out chan<- *prometheus.Desc) { out <- latchDesc }

func (g latchGauge) Collect(out chan<- prometheus.Metric) {
	var list hypervisorv1.FleetList
	if err := g.cache.List(context.Background(), &list, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(latchDesc, err)
	}
	for i := range list.Items {
		fleet, value := &list.Items[i], 0.0
		if _, ok := fleet.Annotations[hypervisorv1.FailoverLatchAnnotation]; ok {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(latchDesc, prometheus.GaugeValue, value, fleet.Namespace, fleet.Name)
	}
}

package driver

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const scrapeTimeout = 5 * time.Second

// Gauge exports the number of objects by namespace and by one label, such as
// their phase. Objects whose value is "" are left out. The cache is counted at
// each scrape, and only by the leader, so no series outlives its objects.
func (c *Controller[T]) Gauge(name, help, label string, value func(T) string) {
	g := &gauge[T]{controller: c, value: value, desc: prometheus.NewDesc(name, help, []string{"namespace", label}, nil)}
	err := c.mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		err := metrics.Registry.Register(g)
		if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
			return nil // Another manager in this process exports it.
		} else if err != nil {
			return err
		}
		<-ctx.Done()
		metrics.Registry.Unregister(g)
		return nil
	}))
	c.setupErr = errors.Join(c.setupErr, err)
}

type gauge[T Object] struct {
	controller *Controller[T]
	desc       *prometheus.Desc
	value      func(T) string
}

func (g *gauge[T]) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g *gauge[T]) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()

	type series struct{ namespace, value string }
	counts := map[series]float64{}
	err := g.controller.eachCached(ctx, func(obj T) {
		if value := g.value(obj); value != "" {
			counts[series{obj.GetNamespace(), value}]++
		}
	})
	if err != nil {
		out <- prometheus.NewInvalidMetric(g.desc, err)
		return
	}
	for s, count := range counts {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, count, s.namespace, s.value)
	}
}

package metrics_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/metrics"
)

func ExampleNewCollector() {
	node, err := sennit.New(sennit.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close(context.Background()) }()

	prometheus.MustRegister(metrics.NewCollector(node))
	http.Handle("/metrics", promhttp.Handler())
}

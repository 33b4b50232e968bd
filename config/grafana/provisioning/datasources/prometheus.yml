# Copy to /etc/grafana/provisioning/datasources/, unless Grafana has a Prometheus already.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval in prometheus.yml. Grafana derives $__rate_interval from it.
      timeInterval: 5s

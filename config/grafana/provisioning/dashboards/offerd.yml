# Copy to /etc/grafana/provisioning/dashboards/, and config/grafana/dashboards/*.json to `path`.
apiVersion: 1
providers:
  - name: offerd
    folder: offerd
    type: file
    options:
      path: /var/lib/grafana/dashboards/offerd

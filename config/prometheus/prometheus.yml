# prometheus --config.file config/prometheus/prometheus.yml
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster, named offerd or offerd-something. List every server, standbys too,
  # and never a load balancer in front of them.
  - job_name: offerd
    static_configs:
      - targets: ["127.0.0.1:5050"]
    # If the server asks for a token:
    # authorization:
    #   credentials_file: /etc/prometheus/offerd-token

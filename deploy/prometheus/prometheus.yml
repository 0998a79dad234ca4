# For a Prometheus inside the network of docker-compose.yml, where `worker` resolves to every replica.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamcrawl
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9730

# Any setting can go here, as STREAMCRAWL_SECTION_KEY. docs/deployment.md explains these files.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamcrawl
data:
  # scaling.yaml repeats the broker, the name and the number of partitions.
  STREAMCRAWL_KAFKA: kafka.kafka.svc:9092
  STREAMCRAWL_NAME: crawl
  STREAMCRAWL_KAFKA_PARTITIONS: "6"
  STREAMCRAWL_SOLR: http://solr.solr.svc:8983/solr/crawl
  # Names the key STREAMCRAWL_SECRET_SOLR of the Secret `streamcrawl`.
  STREAMCRAWL_INDEX_SOLR_SECRET: SOLR
  STREAMCRAWL_DIR: /var/lib/streamcrawl/state
  # Private addresses, the cluster's own among them, are not crawled unless they are listed here.
  STREAMCRAWL_FETCH_ALLOW_NETWORKS: ""

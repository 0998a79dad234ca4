# Kafka, Solr and workers on one machine. docs/deployment.md explains how to use it.
name: streamcrawl

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is sent on to the advertised address, so the host and the containers need one each.
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 2
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test:
        - CMD-SHELL
        - KAFKA_HEAP_OPTS=-Xmx64m /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 60s

  solr:
    image: solr:9.10.1
    restart: unless-stopped
    command: [solr-precreate, crawl, /configset]
    ports:
      - "127.0.0.1:8983:8983"
    environment:
      SOLR_HEAP: 1500m
    volumes:
      - solr:/var/solr
      - ./deploy/solr:/configset:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8983/solr/crawl/select?q=id:none"]
      interval: 10s
      timeout: 5s
      retries: 5
      start_period: 60s

  worker:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    # Gives each replica a folder of its own on the volume, and makes STREAMCRAWL_DIR a link to it.
    entrypoint: [in-own-folder, /var/lib/streamcrawl]
    # The port is not published. deploy/prometheus/prometheus.yml scrapes it from inside the network.
    command: [streamcrawl, worker, --metrics-host, 0.0.0.0, --metrics-port, "9730"]
    environment:
      STREAMCRAWL_KAFKA: kafka:19092
      STREAMCRAWL_NAME: crawl
      STREAMCRAWL_SOLR: http://solr:8983/solr/crawl
      STREAMCRAWL_DIR: /tmp/state
      STREAMCRAWL_FETCH_ALLOW_NETWORKS: ${STREAMCRAWL_FETCH_ALLOW_NETWORKS:-}
    volumes:
      - workers:/var/lib/streamcrawl
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, streamcrawl, health, --ready]
      interval: 10s
      timeout: 10s
      retries: 3
      start_period: 120s
    stop_grace_period: 120s
    depends_on:
      kafka:
        condition: service_healthy
      solr:
        condition: service_healthy

volumes:
  kafka:
  solr:
  workers:

# Needs KEDA 2. A threshold is the number of unread messages for which one replica is kept.
# Replicas beyond the number of partitions would have nothing to do.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamcrawl-stateless
spec:
  scaleTargetRef:
    kind: Deployment
    name: streamcrawl-stateless
  minReplicaCount: 1
  maxReplicaCount: 6
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: crawl.fetch
        topic: crawl.fetch-requests
        lagThreshold: "1000"
        offsetResetPolicy: earliest
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: crawl.parse
        topic: crawl.fetched-content
        lagThreshold: "200"
        offsetResetPolicy: earliest
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: streamcrawl-stateful
spec:
  scaleTargetRef:
    kind: StatefulSet
    name: streamcrawl-stateful
  # Two, so that every partition has a standby. Never none: due URLs wait in tables, and make no lag.
  minReplicaCount: 2
  maxReplicaCount: 6
  advanced:
    horizontalPodAutoscalerConfig:
      # A new replica must restore its tables first, and that itself makes lag for a while.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Pods, value: 1, periodSeconds: 600}
        scaleDown:
          stabilizationWindowSeconds: 3600
          policies:
            - {type: Pods, value: 1, periodSeconds: 600}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: crawl.crawldb
        topic: crawl.parse-results
        lagThreshold: "500"
        offsetResetPolicy: earliest
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        consumerGroup: crawl.index
        topic: crawl.page-updates
        lagThreshold: "200"
        offsetResetPolicy: earliest

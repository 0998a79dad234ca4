# The roles that keep nothing. scaling.yaml sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamcrawl-stateless
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: streamcrawl
      app.kubernetes.io/component: stateless
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamcrawl
        app.kubernetes.io/component: stateless
    spec:
      # Links would add variables such as STREAMCRAWL_PORT, and an unknown STREAMCRAWL_* is an error.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A worker that is stopping waits up to 60 s for Kafka.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: streamcrawl
              app.kubernetes.io/component: stateless
      containers:
        - name: worker
          image: streamcrawl:0.1.0
          command: [streamcrawl, worker, --roles, "inject,fetch,parse"]
          envFrom:
            - configMapRef:
                name: streamcrawl
            - secretRef:
                name: streamcrawl
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
            limits:
              memory: 4Gi
          volumeMounts:
            - name: state
              mountPath: /var/lib/streamcrawl
            - name: temporary
              mountPath: /tmp
          startupProbe:
            exec:
              command: [streamcrawl, health]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            exec:
              command: [streamcrawl, health]
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 3
          readinessProbe:
            exec:
              command: [streamcrawl, health, --ready]
            periodSeconds: 10
            timeoutSeconds: 10
      volumes:
        - name: temporary
          emptyDir: {}
        - name: state
          emptyDir: {}

# docs/deploy.md has a whole example, and docs/configuration.md says what each setting does.
# The chart makes no Secret. Each value that ends in "secret" names one that is already in the namespace.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # By default, the chart's appVersion. A digest, sha256:..., is used in its place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

vault:
  # Required, with the key vault-key. Only the API and the workers get it.
  secret: ""

# Private authorities. Each Secret has the key ca.crt.
authorities:
  postgresSecret: ""
  natsSecret: ""
  redisSecret: ""
  # For models, tools and issuers. It replaces the image's authorities, so include the public ones that you need.
  outboundSecret: ""

# Private CIDR ranges where models, tools and issuers may be. Open them in networkPolicy.outbound too.
allowNetworks: []

log: warn,remit=info

tracing:
  # A collector that takes OTLP over HTTP. Without one, no traces are sent.
  endpoint: ""
  ratio: 1
  # With the key headers, as in OTEL_EXPORTER_OTLP_HEADERS.
  headersSecret: ""

migrate:
  # Required, with the key database-url, as the database's owner.
  secret: ""
  # Keep it under Helm's --timeout, which is five minutes by default.
  deadlineSeconds: 270
  resources:
    requests: { cpu: 100m, memory: 64Mi }
    limits: { memory: 256Mi }
  # It also takes databaseCertSecret and pod, as the API does.

api:
  # Required, with the keys database-url, nats-url and redis-url.
  secret: ""
  # Client certificates, each with the keys tls.crt and tls.key. For the first, add this to database-url:
  # sslcert=/etc/remit/postgres.crt&sslkey=/etc/remit/postgres.key
  databaseCertSecret: ""
  natsCertSecret: ""
  # With the key nats.creds: a NATS user's JWT and seed.
  natsCredsSecret: ""
  operator:
    # Required: the iss and aud of the tokens that may create and delete tenants.
    issuer: ""
    audience: ""
    # With the key jwks.json. Without it, the issuer's keys are found by discovery.
    jwksSecret: ""
  # How long a pod that is stopping still takes requests, while load balancers learn of it.
  preStopSeconds: 10
  # Further settings, such as REMIT_TENANT_RATE: 1000.
  settings: {}
  # With autoscaling, this is the least.
  replicas: 2
  # metrics are added to the autoscaler's own, which is CPU.
  autoscaling: { enabled: true, maxReplicas: 4, cpuPercent: 70, metrics: [] }
  maxUnavailable: 1
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    # 20,000 open streams take about 600 MB, and documents are parsed in child processes.
    limits: { memory: 2Gi }
  # labels, annotations, nodeSelector, tolerations, affinity, priorityClassName and serviceAccountName.
  pod: {}

# It also takes databaseCertSecret, natsCertSecret and natsCredsSecret, as the API does.
worker:
  # Required, with the keys database-url and nats-url.
  secret: ""
  # The wait, at a stop, for calls that cannot be repeated. Raise it towards your tools' timeouts.
  drainSeconds: 30
  settings: {}
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 4, cpuPercent: 70, metrics: [] }
  maxUnavailable: 1
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 2Gi }
  pod: {}

# A pool of workers that can start sandboxes. Without it, tools that need one refuse. Its pods do not meet the
# restricted Pod Security level: see docs/deploy.md. They have the worker's Secrets, drainSeconds and settings.
sandbox:
  enabled: false
  # The Dockerfile's target "sandbox". By default, image.repository, and the other pods' tag with -sandbox after it.
  image: { repository: "", tag: "", digest: "" }
  # These go over worker.settings. It also takes REMIT_SANDBOX_PROCESSES, and REMIT_SANDBOX_MOUNTS for the image's folders.
  settings:
    REMIT_SANDBOXES: 4
    REMIT_SANDBOX_MEMORY_MB: 1024
    REMIT_SANDBOX_DISK_MB: 256
  # Each is mounted read-only and added to REMIT_SANDBOX_MOUNTS, so every tenant can read it. Each has a path, and a
  # persistentVolumeClaim, a configMap or an image: { path: /opt/tools, persistentVolumeClaim: { claimName: tools } }
  volumes: []
  # A runtime's default profiles forbid new namespaces and mounts. To use one of your own that is on the nodes:
  # { type: Localhost, localhostProfile: NAME }. On nodes without AppArmor, the second may be null.
  seccompProfile: { type: Unconfined }
  appArmorProfile: { type: Unconfined }
  # Where SELinux is enforced, a type that may mount, such as container_engine_t.
  seLinuxType: ""
  # Its runtime must support pods with hostUsers: false.
  runtimeClassName: ""
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 4, cpuPercent: 70, metrics: [] }
  maxUnavailable: 1
  # Unless you set memory, it is REMIT_SANDBOXES * (MEMORY_MB + 2 * DISK_MB), and for the worker itself 256Mi more in
  # the request and 2Gi more in the limit. A command has no limit on CPU but the pod's.
  resources:
    requests: { cpu: 2 }
    limits: { cpu: 4 }
  pod: {}

# It also takes databaseCertSecret, natsCertSecret and natsCredsSecret, as the API does.
audit:
  # Required, with the keys database-url, nats-url and audit-keys.
  secret: ""
  # On a NATS cluster, set REMIT_NATS_REPLICAS: 3.
  settings: {}
  replicas: 2
  autoscaling: { enabled: false, maxReplicas: 4, cpuPercent: 70, metrics: [] }
  maxUnavailable: 1
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 1Gi }
  pod: {}

# In an IPv6 cluster, "[::]".
listenOn: 0.0.0.0

# Set it to null where the platform assigns ids, as OpenShift does. A sandbox pod usually has no id above 65535.
userId: 65532

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Without it, the controller must have a certificate of its own for the host.
  tlsSecret: ""
  # A request may wait 300 seconds, a stream must not be buffered, and a file may be 16 MiB. Give another controller the same.
  annotations:
    nginx.ingress.kubernetes.io/proxy-read-timeout: "330"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 17m

# Everything that is not listed here is denied. Each `to` and `...From` is a list of NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Required: who may call the API, such as the ingress controller.
  apiFrom: []
  # Who may read /metrics. Required with the PodMonitor.
  monitorFrom: []
  dns:
    to:
      - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
        podSelector: { matchLabels: { k8s-app: kube-dns } }
    ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
  # Each `to` is required; the collector's, if there is a tracing.endpoint.
  postgres: { to: [], ports: [{ port: 5432 }] }
  nats: { to: [], ports: [{ port: 4222 }] }
  redis: { to: [], ports: [{ port: 6379 }] }
  collector: { to: [], ports: [{ port: 4318 }] }
  # Egress rules for models, tools, remote agents, hooks, webhooks, sinks and issuers. By default, public HTTPS.
  outbound:
    api: &public
      - to:
          - ipBlock:
              cidr: 0.0.0.0/0
              except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
          - ipBlock: { cidr: "2000::/3" }
        ports: [{ port: 443 }]
    worker: *public
    # The sandbox pool has the worker's rules and these. Its commands connect through the worker's process.
    sandbox: []

# The first two need the Prometheus Operator. Give each the labels by which your Prometheus or Grafana selects it.
monitoring:
  podMonitor: { enabled: false, interval: 30s, labels: {} }
  rules: { enabled: false, labels: {} }
  dashboard: { enabled: false, labels: { grafana_dashboard: "1" } }

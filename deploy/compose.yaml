# Three voters with the example loaded. Run ./write-env.sh once, and then `docker compose up -d`.
# docs/docker.md is the manual.

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:mode=1777,size=256m"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-image: &image
  image: ${WARDROOM_IMAGE:-wardroom:local}
  # Otherwise Compose would first look for a stranger's image of that name.
  pull_policy: never

x-node: &node
  <<: [*confined, *image]
  # It reaps what MCP servers leave behind.
  init: true
  env_file: ${WARDROOM_ENV_FILE:-.env}
  # Keep it above WARDROOM_GRACE, which is 20s unless .env sets it.
  stop_grace_period: ${WARDROOM_STOP_TIMEOUT:-30s}
  healthcheck:
    test: [CMD, wardroom, health, --ready]
    interval: 3s
    timeout: 5s
    retries: 3
    start_period: 2m

x-node-environment: &node-environment
  WARDROOM_ROOT_KEY: ${WARDROOM_ROOT_KEY:?run ./write-env.sh}
  WARDROOM_CLUSTER_SECRET: ${WARDROOM_CLUSTER_SECRET:?run ./write-env.sh}
  WARDROOM_METRICS_KEY: ${WARDROOM_METRICS_KEY:?run ./write-env.sh}
  WARDROOM_PEERS: a=node-a:7701,b=node-b:7701,c=node-c:7701
  WARDROOM_PEER_LISTEN: 0.0.0.0:7701
  # The one secret in .env that is not for nodes.
  GRAFANA_ADMIN_PASSWORD: ""

services:
  node-a:
    <<: *node
    # Only here, so that the image that all of them run is built once.
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BUILD_IMAGE, RUNTIME_IMAGE]
    environment: {<<: *node-environment, WARDROOM_NODE: a}
    ports: ["${WARDROOM_BIND:-127.0.0.1}:${WARDROOM_PORT_A:-7700}:7700"]
    volumes: ["data-a:/var/lib/wardroom", "models:/home/wardroom"]

  node-b:
    <<: *node
    environment: {<<: *node-environment, WARDROOM_NODE: b}
    ports: ["${WARDROOM_BIND:-127.0.0.1}:${WARDROOM_PORT_B:-7702}:7700"]
    volumes: ["data-b:/var/lib/wardroom", "models:/home/wardroom"]

  node-c:
    <<: *node
    environment: {<<: *node-environment, WARDROOM_NODE: c}
    ports: ["${WARDROOM_BIND:-127.0.0.1}:${WARDROOM_PORT_C:-7703}:7700"]
    volumes: ["data-c:/var/lib/wardroom", "models:/home/wardroom"]

  example:
    <<: [*confined, *image]
    restart: on-failure:5
    depends_on:
      node-a: {condition: service_healthy}
    entrypoint: [sh, /load-example.sh]
    healthcheck: {disable: true}
    environment:
      WARDROOM_URL: http://node-a:7700
      WARDROOM_KEY: ${WARDROOM_ROOT_KEY:?run ./write-env.sh}
      WARDROOM_EXAMPLE: ${WARDROOM_EXAMPLE:-harbour}
    volumes:
      - ./compose/load-example.sh:/load-example.sh:ro
      - example:/var/lib/wardroom
      - models:/home/wardroom:ro

  jaeger:
    <<: *confined
    profiles: [monitoring]
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.11.0}
    # It asks for no password, so WARDROOM_BIND does not move it. Nor does that move the two below.
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    # Prometheus takes a key from a file, and not from a variable.
    entrypoint: [sh, -c, 'printf %s "$$WARDROOM_METRICS_KEY" > /tmp/metrics.key && exec prometheus "$$@"', sh]
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    environment:
      WARDROOM_METRICS_KEY: ${WARDROOM_METRICS_KEY:?run ./write-env.sh}
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.2.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run ./write-env.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/wardroom.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_LOG_MODE: console
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/wardroom.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/wardroom.yaml:ro
      - ./monitoring/dashboard.json:/etc/grafana/dashboards/wardroom.json:ro
      - grafana:/var/lib/grafana

volumes:
  data-a:
  data-b:
  data-c:
  # The nodes take turns at downloading, so one copy serves all three.
  models:
  example:
  prometheus:
  grafana:

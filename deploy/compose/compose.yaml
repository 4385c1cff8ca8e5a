# Two shards of two replicas, one Keeper, and the proxy. From this folder:
#   CLICKHOUSE_PASSWORD=... CONSOLE_PASSWORD=... docker compose up --build
name: shardwise

x-password: &password
  CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password for the user default}

x-node: &node
  image: clickhouse/clickhouse-server:26.7
  depends_on: [keeper]
  configs:
    - {source: cluster, target: /etc/clickhouse-server/config.d/cluster.xml}
  ulimits:
    nofile: {soft: 262144, hard: 262144}
  healthcheck:
    test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
    interval: 2s
    retries: 60

services:
  shardwise:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      <<: *password
      CONSOLE_PASSWORD: ${CONSOLE_PASSWORD:?choose a password for the console user admin}
    configs:
      - {source: proxy, target: /etc/shardwise/config.yaml}
    ports: ["127.0.0.1:8123:8123", "127.0.0.1:9000:9000", "127.0.0.1:9363:9363"]
    stop_grace_period: 40s
    depends_on:
      shard1a: {condition: service_healthy}
      shard1b: {condition: service_healthy}
      shard2a: {condition: service_healthy}
      shard2b: {condition: service_healthy}

  shard1a:
    <<: *node
    hostname: shard1a
    environment: {<<: *password, SHARD: "1", REPLICA: shard1a}
    volumes: ["shard1a:/var/lib/clickhouse"]

  shard1b:
    <<: *node
    hostname: shard1b
    environment: {<<: *password, SHARD: "1", REPLICA: shard1b}
    volumes: ["shard1b:/var/lib/clickhouse"]

  shard2a:
    <<: *node
    hostname: shard2a
    environment: {<<: *password, SHARD: "2", REPLICA: shard2a}
    volumes: ["shard2a:/var/lib/clickhouse"]

  shard2b:
    <<: *node
    hostname: shard2b
    environment: {<<: *password, SHARD: "2", REPLICA: shard2b}
    volumes: ["shard2b:/var/lib/clickhouse"]

  keeper:
    image: clickhouse/clickhouse-keeper:26.7
    configs:
      - {source: keeper, target: /etc/clickhouse-keeper/keeper_config.xml}
    volumes: ["keeper:/var/lib/clickhouse"]

configs:
  proxy: {file: config.yaml}
  cluster: {file: cluster.xml}
  keeper: {file: keeper.xml}

volumes: {shard1a: {}, shard1b: {}, shard2a: {}, shard2b: {}, keeper: {}}

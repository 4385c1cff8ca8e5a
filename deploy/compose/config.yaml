listen:
  http: 0.0.0.0:8123
  native: 0.0.0.0:9000
admin:
  listen: 0.0.0.0:9363
  operators:
    admin: {env: CONSOLE_PASSWORD}
clusters:
  main:
    service_account:
      password: {env: CLICKHOUSE_PASSWORD}
    shards:
      - replicas: [{host: shard1a}, {host: shard1b}]
      - replicas: [{host: shard2a}, {host: shard2b}]

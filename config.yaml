# A Shardwise configuration. Only `listen` and `clusters` are needed: to use anything else,
# remove the # from its lines. docs/configuration.md has every key and its default.
# Try a file with `shardwise check --config config.yaml`. SIGHUP reloads it.

listen:
  http: 127.0.0.1:8124
  native: 127.0.0.1:9001
#  https: 0.0.0.0:8444
#  native_tls: 0.0.0.0:9441
#  tls: {cert_file: proxy.crt, key_file: proxy.key}

# Metrics, probes and the console.
admin:
  listen: 127.0.0.1:9124
#  operators:
#    ops: {env: SHARDWISE_CONSOLE_PASSWORD}

clusters:
  main:
    # List the shards in the order of the nodes' own remote_servers.
    shards:
      - replicas:
          - {host: 127.0.0.1, http_port: 8123, native_port: 9000}
#          - {host: clickhouse-1b}
#      - weight: 2
#        replicas: [{host: clickhouse-2a}, {host: clickhouse-2b}]

    # Reads the catalog, statistics and proofs. See docs/service-account.md.
#    service_account: {user: shardwise, password: {env: SHARDWISE_PASSWORD}}

    # Your word that writers keep to the sharding key. A lookup by key then asks one shard.
#    trusted_placement: [shop.orders_all, 'events.*']

    # Views that may answer queries on their tables, while they agree with them.
#    materialized_views: [shop.orders_by_day]

    # For tables with no Distributed table: shop.clicks_all reads shop.clicks_local on every shard.
#    sharded_tables:
#      - {table: shop.clicks_all, key: cityHash64(user_id)}

#    health: {interval: 2s, timeout: 5s, max_lag: 5m}

  # A cluster can take its shards from system.clusters instead.
#  archive:
#    seeds: [{host: archive-1}, {host: archive-2}]
#    remote_name: default
#    tls: {ca_file: ca.crt}

#default_cluster: main

# The first rule that matches a statement applies.
#rules:
#  - name: no DDL from the office
#    match: {statements: [ddl], networks: [192.168.0.0/16]}
#    refuse: Change tables through the deployment pipeline.
#  - match: {databases: ['old_*']}
#    cluster: archive
#    settings: {max_threads: 4}
#  - match: {users: [grafana], tables: [shop.orders]}
#    map_tables: {shop.orders: shop.orders_all}
#    cache: true

# Limits for each user. Clients' own credentials go to ClickHouse.
#user_defaults:
#  limits: {max_concurrent: 32, max_run_time: 10m}

#users:
#  analyst:
#    dialect: ansi
#    networks: [10.0.0.0/8]
  # The proxy checks this one's password itself, and signs in to the nodes as another user.
#  grafana:
#    password: {file: grafana.password}
#    map_to: {user: reader, password: {env: READER_PASSWORD}}
#    limits: {max_concurrent: 8, max_per_minute: 600}

#limits: {exchange_memory: 2GiB}
#spill: {max_size: 64GiB}
#log: {level: info, format: json}

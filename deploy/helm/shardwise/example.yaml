# helm install shardwise deploy/helm/shardwise -f deploy/helm/shardwise/example.yaml
existingSecret: shardwise
config:
  clusters:
    main:
      seeds: [{host: clickhouse-0.clickhouse}, {host: clickhouse-1.clickhouse}]
      service_account:
        user: shardwise
        password: {env: CLICKHOUSE_PASSWORD}

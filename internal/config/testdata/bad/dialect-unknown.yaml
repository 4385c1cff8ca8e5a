listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
user_defaults: {dialect: postgres}
# error: line 5: user_defaults.dialect is "postgres", not one of clickhouse, ansi

listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
limits: {exchange_memory: 2G}
# error: line 5: "2G" is not a size such as 512MiB or 2GB

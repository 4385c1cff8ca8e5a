listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
limits:
  exchange_memory: 1,5GiB
# error: line 6: "1,5GiB" is not a size such as 512MiB or 2GB

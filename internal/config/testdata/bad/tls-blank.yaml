listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    tls:
# error: line 5: tls has no value

listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
log: {level: verbose}
# error: line 5: log.level is "verbose", not one of debug, info, warn, error

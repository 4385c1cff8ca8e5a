listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
spill: {directory: /nonexistent}
# error: line 5: spill.directory is /nonexistent, which is not a directory

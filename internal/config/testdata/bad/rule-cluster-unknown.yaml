listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
rules: [{cluster: other}]
# error: line 5: rules[0].cluster is "other", which is not under clusters

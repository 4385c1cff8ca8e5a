listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {limits: {max_concurrent: -1}}}
# error: line 5: users.bob.limits.max_concurrent must not be negative

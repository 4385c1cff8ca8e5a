listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
user_defaults: {limits: {max_concurrent: 0.5}}
# error: line 5: user_defaults.limits.max_concurrent is 0.5, not a whole number

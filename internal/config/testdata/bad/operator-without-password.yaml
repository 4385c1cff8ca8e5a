listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
admin: {operators: {ops: ''}}
# error: line 5: admin.operators.ops needs a password

listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {password: hunter2}}
# error: line 5: users.bob needs both password and map_to, or neither

listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {password: hunter2, map_to: {password: hunter2}}}
# error: line 5: users.bob.map_to needs a user

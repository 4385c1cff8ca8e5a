listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
---
log: {level: info}
# error: line 5: a second document starts here, and only one is allowed

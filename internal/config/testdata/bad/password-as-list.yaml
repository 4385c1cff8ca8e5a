listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: {password: [hunter2]}
# error: line 5: a password is text, {env: NAME} or {file: PATH}

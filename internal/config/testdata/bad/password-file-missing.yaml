listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: {password: {file: /nonexistent/password}}
# error: line 5: clusters.main.service_account.password cannot be loaded: open /nonexistent/password: no such file or directory

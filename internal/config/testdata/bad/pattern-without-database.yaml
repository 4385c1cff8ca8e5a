listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    trusted_placement: [orders]
# error: line 5: clusters.main.trusted_placement[0] is "orders", not a pattern of the form database.table, such as *.orders

listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    materialized_views: [daily]
# error: line 5: "daily" is not a name of the form database.table

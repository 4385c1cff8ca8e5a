listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    sharded_tables: [{table: a.b_all}, {table: a.b_all}]
# error: line 5: clusters.main.sharded_tables[1] repeats a.b_all

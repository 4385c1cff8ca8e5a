listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    sharded_tables: [{table: shop.orders}]
# error: line 5: clusters.main.sharded_tables[0] needs local, as the table's name does not end in _all

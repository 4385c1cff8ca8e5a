listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
rules: [{match: {statements: [drop]}, refuse: no}]
# error: line 5: rules[0].match.statements[0] is "drop", not one of select, insert, ddl, other

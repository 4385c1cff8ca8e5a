listen:
  http: 127.0.0.1:8124
  native: 127.0.0.1:9001
# error: not valid YAML: line 3: mapping values are not allowed in this context; line 2 has a no-break space: type a plain one

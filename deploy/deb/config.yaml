# List your shards, run `shardwise check --config /etc/shardwise/config.yaml`,
# and then `systemctl enable --now shardwise`. Every key is in /usr/share/doc/shardwise/docs.
listen:
  http: 127.0.0.1:8124
  native: 127.0.0.1:9001
admin:
  listen: 127.0.0.1:9364
clusters:
  main:
    shards:
      - replicas: [{host: 127.0.0.1, http_port: 8123, native_port: 9000}]

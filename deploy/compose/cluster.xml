<clickhouse>
  <remote_servers replace="replace">
    <main>
      <shard>
        <internal_replication>true</internal_replication>
        <replica><host>shard1a</host><port>9000</port><password from_env="CLICKHOUSE_PASSWORD"/></replica>
        <replica><host>shard1b</host><port>9000</port><password from_env="CLICKHOUSE_PASSWORD"/></replica>
      </shard>
      <shard>
        <internal_replication>true</internal_replication>
        <replica><host>shard2a</host><port>9000</port><password from_env="CLICKHOUSE_PASSWORD"/></replica>
        <replica><host>shard2b</host><port>9000</port><password from_env="CLICKHOUSE_PASSWORD"/></replica>
      </shard>
    </main>
  </remote_servers>
  <zookeeper><node><host>keeper</host><port>9181</port></node></zookeeper>
  <macros><shard from_env="SHARD"/><replica from_env="REPLICA"/></macros>
</clickhouse>

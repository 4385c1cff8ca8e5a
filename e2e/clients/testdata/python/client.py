"""Does with a Python client what each line of standard input asks. See script_test.go."""
import contextlib
import json
import sys
import threading


class Connect:
    """clickhouse-connect, over HTTP. It cancels with KILL QUERY."""

    def __init__(self, host, port, database):
        import clickhouse_connect

        self.connect = lambda: clickhouse_connect.get_client(host=host, port=port, database=database)
        self.client = self.connect()

    def query(self, sql, text=None):
        return self.client.query(sql, parameters=None if text is None else {"text": text}).result_rows

    def insert(self, table, id, text):
        self.client.insert(table, [[id, text]], column_names=["id", "text"])

    def start(self, sql, query_id):
        def run():
            with contextlib.suppress(Exception):
                self.client.query(sql, settings={"query_id": query_id})

        self.query_id, self.running = query_id, threading.Thread(target=run)
        self.running.start()

    def cancel(self):
        self.connect().command("KILL QUERY WHERE query_id = %(id)s", parameters={"id": self.query_id})
        self.running.join()


class Driver:
    """clickhouse-driver, over the native protocol. It binds parameters itself."""

    def __init__(self, host, port, database):
        import clickhouse_driver

        self.client = clickhouse_driver.Client(host, port, database=database)

    def query(self, sql, text=None):
        if text is None:
            return self.client.execute(sql)
        return self.client.execute(sql.replace("{text:String}", "%(text)s"), {"text": text})

    def insert(self, table, id, text):
        self.client.execute(f"INSERT INTO {table} (id, text) VALUES", [(id, text)])

    def start(self, sql, query_id):
        self.client.execute_with_progress(sql, query_id=query_id)

    def cancel(self):
        self.client.cancel()


name, address, database = sys.argv[1:]
host, port = address.rsplit(":", 1)
client = {"connect": Connect, "driver": Driver}[name](host, int(port), database)
for line in sys.stdin:
    request = json.loads(line)
    try:
        rows = getattr(client, request.pop("action"))(**request) or []
        reply = {"rows": [[str(cell) for cell in row] for row in rows]}
    except Exception as error:
        reply = {"error": str(error)}
    print(json.dumps(reply), flush=True)

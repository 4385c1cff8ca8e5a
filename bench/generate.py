"""Writes a TPC suite's tables, query texts and standard SQL's answers. Needs DuckDB 1.0.0."""

import json
import sys
from pathlib import Path

import duckdb

suite, scale, folder = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
store = folder / "work.duckdb"
with duckdb.connect(str(store)) as db:
    db.execute(f"CALL {dict(tpch='dbgen', tpcds='dsdgen')[suite]}(sf = {scale})")
    for (name,) in db.execute("SHOW TABLES").fetchall():
        db.table(name).write_parquet(str(folder / f"{name}.parquet"), compression="zstd")
    for number, sql in db.execute(f"FROM {suite}_queries()").fetchall():
        query = folder / f"q{number:02}.sql"
        query.write_text(sql)
        query.with_suffix(".json").write_text(json.dumps(db.execute(sql).fetchall(), default=str))
store.unlink()

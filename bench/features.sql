-- One query for each feature of the language, over TPC-H's tables. Each has just one right answer.

-- name: scan/count
SELECT count() FROM lineitem
-- name: scan/filtered-rows
SELECT * FROM orders WHERE o_orderdate = '1995-03-15'
-- name: scan/key-list
SELECT * FROM lineitem WHERE l_orderkey IN (1, 32, 579, 4099, 9001, 20003)
-- name: scan/prewhere
SELECT sum(l_tax) FROM lineitem PREWHERE l_quantity = 7 WHERE l_comment LIKE '%ironic%'
-- name: scan/top
SELECT * FROM lineitem ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber LIMIT 20
-- name: scan/newest
SELECT * FROM orders ORDER BY o_orderkey DESC LIMIT 50
-- name: scan/deep-page
SELECT c_custkey, c_name, c_acctbal FROM customer ORDER BY c_acctbal DESC, c_custkey LIMIT 100 OFFSET 1000
-- name: scan/float-order
SELECT o_orderkey, sqrt(toFloat64(o_totalprice)) AS root FROM orders WHERE o_orderpriority = '1-URGENT' ORDER BY root, o_orderkey
-- name: scan/collate
SELECT c_name, c_address FROM customer ORDER BY c_address COLLATE 'sv', c_name LIMIT 10
-- name: scan/with-ties
SELECT p_partkey, p_size FROM part WHERE p_brand = 'Brand#23' ORDER BY p_size DESC LIMIT 5 WITH TIES
-- name: scan/limit-by
SELECT o_clerk, o_orderkey, o_totalprice FROM orders ORDER BY o_totalprice DESC, o_orderkey LIMIT 2 BY o_clerk
-- name: scan/limit-by-many
SELECT count(), sum(o_totalprice) FROM (SELECT * FROM orders ORDER BY o_orderdate DESC, o_orderkey LIMIT 1 BY o_custkey)
-- name: scan/array-join
SELECT word, count() AS n FROM part ARRAY JOIN splitByChar(' ', p_name) AS word GROUP BY word ORDER BY n DESC, word LIMIT 10

-- name: group/distinct
SELECT DISTINCT l_shipmode, l_shipinstruct, l_returnflag FROM lineitem
-- name: group/count-distinct
SELECT count(DISTINCT l_partkey), count(DISTINCT l_suppkey) FROM lineitem
-- name: group/count-distinct-key
SELECT l_shipmode, count(DISTINCT l_orderkey) FROM lineitem GROUP BY l_shipmode
-- name: group/count-distinct-text
SELECT o_orderstatus, count(DISTINCT o_comment) FROM orders GROUP BY o_orderstatus
-- name: group/uniq
SELECT toYear(l_shipdate) AS year, uniq(l_partkey) FROM lineitem GROUP BY year
-- name: group/exact-quantiles
SELECT l_returnflag, quantilesExact(0.5, 0.99)(l_extendedprice) FROM lineitem GROUP BY l_returnflag
-- name: group/moments
SELECT l_shipmode, round(stddevPop(toFloat64(l_quantity)), 6), round(corr(toFloat64(l_quantity), toFloat64(l_extendedprice)), 6) FROM lineitem GROUP BY l_shipmode
-- name: group/arg-max
SELECT o_orderpriority, argMax(o_comment, (o_totalprice, o_orderkey)) FROM orders GROUP BY o_orderpriority
-- name: group/arrays-and-maps
SELECT o_orderstatus, arraySort(groupUniqArray(o_orderpriority)), sumMap([toYear(o_orderdate)], [o_totalprice]) FROM orders GROUP BY o_orderstatus
-- name: group/funnel
SELECT steps, count() FROM (SELECT windowFunnel(200)(o_orderdate, o_orderpriority = '5-LOW', o_orderpriority = '1-URGENT', o_orderstatus = 'O') AS steps
FROM orders GROUP BY o_custkey) GROUP BY steps
-- name: group/top-groups
SELECT l_partkey, sum(l_quantity) AS sold FROM lineitem GROUP BY l_partkey ORDER BY sold DESC, l_partkey LIMIT 10
-- name: group/top-by-key
SELECT l_orderkey, sum(l_extendedprice) AS paid FROM lineitem GROUP BY l_orderkey ORDER BY paid DESC, l_orderkey LIMIT 10
-- name: group/histogram
SELECT n, count() FROM (SELECT count() AS n FROM lineitem GROUP BY l_partkey, l_shipmode) GROUP BY n
-- name: group/duplicates
SELECT count() FROM (SELECT o_custkey, o_orderdate FROM orders GROUP BY ALL HAVING count() > 1)
-- name: group/rollup
SELECT toYear(l_shipdate) AS year, l_shipmode, l_returnflag, sum(l_quantity), avg(l_discount) FROM lineitem GROUP BY ROLLUP(year, l_shipmode, l_returnflag)
-- name: group/cube
SELECT o_orderstatus, o_orderpriority, grouping(o_orderstatus, o_orderpriority), count(DISTINCT o_custkey) FROM orders GROUP BY CUBE(o_orderstatus, o_orderpriority)
-- name: group/sets
SELECT l_shipmode, l_suppkey, sum(l_tax) FROM lineitem GROUP BY GROUPING SETS ((l_shipmode), (l_suppkey), ())
-- name: group/totals
SELECT l_shipmode, sum(l_quantity), uniqExact(l_suppkey) FROM lineitem GROUP BY l_shipmode WITH TOTALS ORDER BY l_shipmode
-- name: group/fill
SELECT o_orderdate, count() FROM orders WHERE o_totalprice > 400000 GROUP BY o_orderdate ORDER BY o_orderdate WITH FILL

-- name: window/by-key
SELECT sum(running) FROM (SELECT sum(l_quantity) OVER (PARTITION BY l_orderkey ORDER BY l_linenumber) AS running FROM lineitem)
-- name: window/by-other
SELECT avg(gap) FROM (SELECT o_orderdate - lagInFrame(o_orderdate, 1, o_orderdate) OVER (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey) AS gap FROM orders)
-- name: window/top-of-each
SELECT * FROM (SELECT l_shipmode, l_orderkey, l_extendedprice, row_number() OVER (PARTITION BY l_shipmode ORDER BY l_extendedprice DESC, l_orderkey) AS place FROM lineitem) WHERE place <= 3
-- name: window/qualify
SELECT c_nationkey, c_name FROM customer QUALIFY rank() OVER (PARTITION BY c_nationkey ORDER BY c_acctbal DESC) = 1
-- name: window/share-of-all
SELECT o_orderkey, o_totalprice / sum(toFloat64(o_totalprice)) OVER () AS share FROM orders ORDER BY o_totalprice DESC, o_orderkey LIMIT 10
-- name: window/over-groups
SELECT o_orderdate, avg(count()) OVER (ORDER BY o_orderdate ROWS 6 PRECEDING) FROM orders GROUP BY o_orderdate

-- name: join/in-place
SELECT o_orderpriority, sum(l_quantity) FROM lineitem JOIN orders ON l_orderkey = o_orderkey GROUP BY o_orderpriority
-- name: join/copied
SELECT n_name, avg(c_acctbal) FROM customer JOIN nation ON c_nationkey = n_nationkey GROUP BY n_name
-- name: join/two-large
SELECT sum(l_quantity * ps_supplycost) FROM lineitem JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
-- name: join/one-customer
SELECT o_orderdate, p_name, l_quantity FROM orders JOIN lineitem ON l_orderkey = o_orderkey JOIN part ON p_partkey = l_partkey WHERE o_custkey = 370
-- name: join/then-top
SELECT o_orderkey, o_comment, c_name, c_address FROM orders LEFT JOIN customer ON o_custkey = c_custkey ORDER BY o_totalprice DESC, o_orderkey LIMIT 10
-- name: join/rows
SELECT o_orderkey, o_totalprice, c_name FROM orders JOIN customer ON o_custkey = c_custkey WHERE o_orderdate >= '1998-01-01'
-- name: join/left-unmatched
SELECT c_mktsegment, count() FROM customer LEFT JOIN orders ON o_custkey = c_custkey WHERE o_orderkey IS NULL GROUP BY c_mktsegment
-- name: join/right
SELECT p_mfgr, count(l_orderkey) FROM (SELECT * FROM lineitem WHERE l_quantity = 50) AS l RIGHT JOIN part ON l_partkey = p_partkey GROUP BY p_mfgr
-- name: join/full
SELECT count(), sum(a.n), sum(b.n) FROM (SELECT o_custkey, count() AS n FROM orders WHERE o_orderstatus = 'F' GROUP BY 1) AS a
FULL JOIN (SELECT o_custkey, count() AS n FROM orders WHERE o_orderstatus = 'P' GROUP BY 1) AS b USING (o_custkey)
-- name: join/semi
SELECT p_mfgr, count() FROM part LEFT SEMI JOIN lineitem ON l_partkey = p_partkey GROUP BY p_mfgr
-- name: join/anti
SELECT count() FROM customer LEFT ANTI JOIN orders ON o_custkey = c_custkey
-- name: join/any
SELECT s_nationkey, sum(l_quantity) FROM lineitem ANY LEFT JOIN supplier ON l_suppkey = s_suppkey GROUP BY s_nationkey
-- name: join/asof
SELECT sum(a.o_orderdate - b.o_orderdate) FROM orders AS a ASOF JOIN orders AS b ON a.o_custkey = b.o_custkey AND a.o_orderdate > b.o_orderdate
-- name: join/or
SELECT count() FROM orders JOIN supplier ON o_custkey = s_suppkey OR o_orderkey = s_suppkey
-- name: join/inequality
SELECT r_name, count() FROM orders JOIN region ON o_totalprice > r_regionkey * 100000 GROUP BY r_name
-- name: join/self
SELECT a.l_shipmode, b.l_shipmode, count() FROM lineitem AS a JOIN lineitem AS b ON a.l_orderkey = b.l_orderkey AND a.l_linenumber < b.l_linenumber
WHERE a.l_quantity > 45 GROUP BY 1, 2

-- name: subquery/in
SELECT count() FROM orders WHERE o_custkey IN (SELECT c_custkey FROM customer WHERE c_mktsegment = 'BUILDING')
-- name: subquery/in-by-key
SELECT count() FROM orders WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem WHERE l_shipmode = 'AIR')
-- name: subquery/not-in
SELECT count() FROM part WHERE p_partkey NOT IN (SELECT l_partkey FROM lineitem WHERE l_quantity > 45)
-- name: subquery/in-as-value
SELECT o_orderkey IN (SELECT l_orderkey FROM lineitem WHERE l_returnflag = 'R') AS returned, avg(o_totalprice) FROM orders GROUP BY returned
-- name: subquery/scalar
SELECT count() FROM orders WHERE o_totalprice > (SELECT avg(o_totalprice) * 2 FROM orders)
-- name: subquery/latest-day
SELECT o_orderkey FROM orders WHERE o_orderdate = (SELECT max(o_orderdate) FROM orders)
-- name: subquery/correlated
SELECT c_name, (SELECT max(o_totalprice) FROM orders WHERE o_custkey = c_custkey) AS best FROM customer WHERE c_acctbal > 9900
-- name: subquery/exists-or
SELECT count() FROM customer WHERE c_acctbal < 0 OR EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey AND o_totalprice > 350000)
-- name: subquery/all
SELECT count() FROM customer WHERE c_acctbal > ALL (SELECT s_acctbal FROM supplier WHERE s_nationkey = 3)
-- name: subquery/cte-twice
WITH spent AS (SELECT o_custkey, sum(o_totalprice) AS total FROM orders GROUP BY o_custkey) SELECT count() FROM spent WHERE total > (SELECT avg(total) FROM spent)

-- name: set/union-all
SELECT kind, count() FROM (SELECT o_orderstatus AS kind FROM orders UNION ALL SELECT l_linestatus FROM lineitem) GROUP BY kind
-- name: set/union
SELECT count() FROM (SELECT l_partkey FROM lineitem UNION SELECT o_custkey FROM orders)
-- name: set/intersect
SELECT count() FROM (SELECT o_custkey FROM orders WHERE o_orderstatus = 'F' INTERSECT SELECT o_custkey FROM orders WHERE o_orderstatus = 'O')
-- name: set/except
SELECT count() FROM (SELECT o_orderkey FROM orders EXCEPT SELECT l_orderkey FROM lineitem WHERE l_shipmode = 'RAIL')

-- name: fenced/virtual-column
SELECT l_returnflag, count(), max(_part != '') FROM lineitem GROUP BY l_returnflag
-- name: fenced/recursive
WITH RECURSIVE sizes AS (SELECT 1 AS size UNION ALL SELECT size * 2 FROM sizes WHERE size < 32) SELECT p_size, count() FROM part WHERE p_size IN (SELECT size FROM sizes) GROUP BY p_size

-- Queries that ClickHouse 26.7 gets wrong on one node, with the right rows.

-- name: equal-outer-rows
SELECT (SELECT count() FROM numbers(3) WHERE number > x) FROM (SELECT 1 + id * 0 AS x FROM users_all WHERE id < 2)
-- want: (1),(1)
-- name: outer-null-under-or
SELECT count() FROM (SELECT nullIf(id, 0) AS x FROM users_all WHERE id = 0) WHERE EXISTS (SELECT 1 FROM numbers(3) WHERE number = 1 OR number > x)
-- want: (1)
-- name: correlated-term-that-is-always-false
SELECT id, (SELECT max(r.id) FROM refunds_all AS r WHERE r.id = u.id AND 1 = 2) FROM users_all AS u WHERE id = 1
-- want: (1,NULL)
-- name: correlated-branch-that-is-always-true
SELECT id, (SELECT max(r.id) FROM (SELECT id FROM refunds_all WHERE id > 1e12) AS r WHERE r.id = u.id OR 1 = 1) FROM users_all AS u WHERE id = 1
-- want: (1,NULL)
-- name: correlated-term-that-a-constant-column-decides
SELECT id, (SELECT uniqExact(r.c) FROM (SELECT 2 AS c FROM refunds_all) AS r WHERE r.c = u.id AND r.c = 3) FROM users_all AS u WHERE id = 1
-- want: (1,NULL)
-- name: key-that-follows-from-another
SELECT id + 1 AS next, count() FROM users_all WHERE id = 1 GROUP BY GROUPING SETS ((id, id + 1), (id)) ORDER BY next
-- want: (0,1),(2,1)
-- name: condition-that-folds-to-true
SELECT sum(b.id) FROM (SELECT * FROM refunds_all WHERE id = 1) AS a JOIN (SELECT id FROM users_all WHERE id = 2) AS b ON a.id >= b.id OR NOT (a.id = a.order_id AND a.id < 0)
-- want: (2)
-- name: term-of-on-that-folds-to-null
SELECT count() FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id AND o.id + u.id > toUInt8OrNull('x')
-- want: (0)
-- name: semi-join-with-or
SELECT count() FROM refunds_all AS r LEFT SEMI JOIN items_all AS i ON r.id = i.product_id OR r.order_id = i.order_id
-- want: (294)
-- name: ties-of-distinct-rows
SELECT sum(number) FROM (SELECT DISTINCT 3 AS c, number FROM numbers(5) WHERE number IN (SELECT id FROM users_all) ORDER BY c LIMIT 2 WITH TIES) SETTINGS max_block_size = 1
-- want: (10)
-- name: limit-on-a-window-over-groups
SELECT count() OVER () FROM numbers(1000) WHERE number IN (SELECT id FROM users_all) GROUP BY number LIMIT 1 SETTINGS max_block_size = 100
-- want: (1000)
-- name: limit-on-a-join-to-numbers
SELECT number FROM numbers(50) AS n JOIN (SELECT max(id) % 50 AS k FROM users_all) AS u ON u.k = n.number LIMIT 1
-- want: (49)
-- name: chained-comparisons-of-mixed-types
SELECT count() FROM users_all WHERE toString(tier) = tier AND toString(tier) > 'c'
-- want: (613)
-- name: correlated-tuple-with-a-null-beside-another-key
SELECT count() FROM (SELECT id, (id % 2, nullIf(id % 3, 0)) AS x FROM products_all) AS a WHERE EXISTS (SELECT 1 FROM (SELECT id, (id % 2, nullIf(id % 3, 0)) AS x FROM users_all WHERE id IN (2, 3, 6, 9)) AS b WHERE a.x = b.x AND a.id % 2 = b.id % 2)
-- want: (34)
-- name: name-of-a-choice-by-a-null-subquery
SELECT id AS c, if(id > (SELECT max(age) FROM users_all WHERE id > 1e9), 1, 2) FROM users_all WHERE id = 1 FORMAT TSKV
-- want: c=1	if(greater(id, _subquery_1), 1, 2)=2
-- name: texts-of-times-when-clocks-go-back
SELECT count() FROM (SELECT toString(toDateTime(1698537600 + id * 3600, 'Europe/Berlin')) AS t FROM users_all WHERE id < 2 GROUP BY t)
-- want: (1)
-- name: greatest-product-that-overflows
SELECT max(id * 9223372036854775807) FROM users_all WHERE id < 4
-- want: (18446744073709551614)
-- name: limit-by-a-sum-of-zeros
SELECT id % 3 AS k, sumIf(0, id < 8) AS z FROM users_all GROUP BY k, id % 2 ORDER BY k, id % 2, z LIMIT 2 BY z
-- want: (0,0),(0,0)
-- name: asof-join-to-repeated-rows
SELECT count() FROM (SELECT toInt64(id) AS k, toInt64(id + 1) AS x FROM users_all WHERE id = 2) AS a ASOF JOIN (SELECT l.j AS c FROM values('k Int64, j Nullable(Int32)', (5, -2), (1, 2), (3, 2)) AS l LEFT JOIN values('j Int16', 1, 1) AS r ON l.k = r.j) AS b ON a.k = b.c AND a.x >= b.c
-- want: (1)

-- Queries that the planner leaves to the fence.

-- name: bind/function-name-as-lambda
SELECT id, arrayMap(toString, related) FROM products_all WHERE id < 5
-- name: bind/tuple-star
SELECT address.* FROM users_all WHERE id < 5
-- name: bind/untuple
SELECT untuple(address), id FROM users_all WHERE id < 5
-- name: bind/virtual-column
SELECT _partition_id, count() FROM orders_all GROUP BY 1
-- name: operator/one-key-under-two-names
SELECT a FROM (SELECT age AS a, age AS b FROM users_all) GROUP BY GROUPING SETS ((b, a), (b), ())
-- name: operator/key-that-folds-to-a-constant
SELECT if(1 = 1, 7, id) AS k, max(id) FROM users_all GROUP BY GROUPING SETS ((k), ())
-- name: operator/ties-after-an-ordered-distinct
SELECT DISTINCT toFloat64(3) AS c, age FROM (SELECT age FROM users_all ORDER BY age) ORDER BY c LIMIT 1 WITH TIES
-- name: bind/replaced-column-in-where
SELECT * REPLACE (id + 1 AS id) FROM refunds_all WHERE id = 4
-- name: bind/value-of-a-setting
SELECT getSetting('join_use_nulls'), count() FROM users_all SETTINGS join_use_nulls = 1
-- name: operator/sets-without-keys
SELECT 2 FROM (SELECT max(id) FROM users_all GROUP BY GROUPING SETS ((), (), ()))
-- name: operator/key-that-folds-by-its-type
SELECT if(name IS NULL, id, 7) AS k, count() FROM users_all GROUP BY GROUPING SETS ((k), ())
-- name: bind/names-in-a-formatted-row
SELECT formatRow('JSONEachRow', *) FROM (SELECT status, count() AS c FROM orders_all GROUP BY 1)
-- name: bind/names-in-a-tuple
SELECT toJSONString(tuple(id, code)) FROM refunds_all JOIN countries ON id = 1 SETTINGS enable_named_columns_in_function_tuple = 1
-- name: operator/null-subtotals-with-totals
SELECT status, sum(amount) FROM orders_all GROUP BY status WITH ROLLUP WITH TOTALS SETTINGS group_by_use_nulls = 1
-- name: bind/aliases-that-swap-names
SELECT id AS user_id, user_id AS id FROM orders_all WHERE orders_all.id < 9
-- name: bind/two-columns-of-one-name
SELECT * FROM (SELECT *, toUInt32(id + 1) AS id FROM refunds_all) WHERE id < 4
-- name: operator/totals-of-a-spelled-key
SELECT toString(tier), count() FROM users_all GROUP BY 1 WITH TOTALS
-- name: operator/totals-of-a-key-that-follows
SELECT age, age + 1, count() FROM users_all GROUP BY 1, 2 WITH TOTALS
-- name: operator/grand-total-that-nothing-reads
SELECT count() FROM (SELECT count() FROM users_all GROUP BY GROUPING SETS ((tier), ()))
-- name: named-after-exists
SELECT untuple((id, 7)), id + EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 1 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id - EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 2 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id * EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 3 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)) FROM products_all
-- name: totals-of-a-key-that-folds
SELECT if(1 = 0, id, 7) AS k, count() FROM users_all GROUP BY k WITH TOTALS
-- name: totals-beneath-a-correlated-subquery
SELECT * FROM (SELECT user_id AS k, count() FROM orders_all GROUP BY k WITH TOTALS) AS a WHERE NOT EXISTS (SELECT 1 FROM refunds_all AS r WHERE r.id = a.k)

-- name: bind/three-part-names
SELECT shop.users_all.id, users_all.name, shop.countries.name FROM users_all JOIN shop.countries ON shop.users_all.country = countries.code WHERE id < 9
-- name: bind/table-name-beside-alias
SELECT orders_all.id, users_all.id FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id WHERE o.id < 9
-- name: bind/alias-before-its-definition
SELECT b + 1 AS c, a * 2 AS b, id AS a FROM users_all WHERE c < 20
-- name: bind/alias-inside-expression
SELECT (id + 1 AS next) * next, next FROM users_all WHERE id < 5
-- name: bind/alias-defined-in-where
SELECT rest FROM users_all WHERE (id % 100 AS rest) = 7
-- name: bind/alias-hides-own-column
SELECT id + 1000 AS id FROM users_all WHERE id < 1003
-- name: bind/alias-hides-but-qualifier-reaches
SELECT u.id + 1000 AS id FROM users_all AS u WHERE u.id < 3
-- name: bind/alias-in-join-condition
SELECT o.user_id AS buyer, count() FROM orders_all AS o JOIN users_all AS u ON u.id = buyer WHERE u.id < 5 GROUP BY buyer
-- name: bind/alias-of-aggregate-in-having ordered
SELECT country, count() AS n, n * 2 AS twice FROM users_all GROUP BY country HAVING twice > 240 ORDER BY n, country
-- name: bind/with-seen-in-subquery
WITH 5 AS cut SELECT id FROM (SELECT id FROM users_all WHERE id < cut) WHERE id IN (SELECT user_id FROM orders_all WHERE user_id < cut)
-- name: bind/with-scalar-subquery
WITH (SELECT max(amount) FROM refunds_all) AS top SELECT count(), top FROM orders_all WHERE amount > top
-- name: bind/with-lambda
WITH x -> x % 3 AS third SELECT third(id) AS k, count() FROM users_all GROUP BY k
-- name: bind/with-reaches-later-union-arm
WITH few AS (SELECT id FROM users_all WHERE id < 3) SELECT id FROM few UNION ALL SELECT id + 10 FROM few
-- name: bind/inner-cte-hides-outer
WITH c AS (SELECT id FROM users_all WHERE id < 3) SELECT * FROM (WITH c AS (SELECT id FROM orders_all WHERE id < 6) SELECT * FROM c) AS i LEFT JOIN c AS o ON o.id = i.id
-- name: bind/cte-with-column-names
WITH c (a, b) AS (SELECT id, name FROM users_all) SELECT b FROM c WHERE a < 4
-- name: bind/lambda-parameter-hides-column
SELECT id, arrayMap(id -> id + 1, related) FROM products_all WHERE id < 9
-- name: bind/nested-lambdas
SELECT id, arrayMap(x -> arrayFilter(y -> y > x + id, related), related) FROM products_all WHERE id < 9
-- name: bind/lambda-over-aggregate
SELECT category, arrayMap(x -> x + count(), [1, 2]) FROM products_all GROUP BY category
-- name: bind/star-of-one-side
SELECT r.*, o.status FROM refunds_all AS r JOIN orders_all AS o ON o.id = r.order_id
-- name: bind/star-with-using
SELECT * FROM refunds_all AS r FULL JOIN (SELECT order_id, max(amount) AS amount FROM payments_all WHERE order_id < 90 GROUP BY order_id) AS p USING (order_id)
-- name: bind/star-with-computed-columns
SELECT * FROM orders_all WHERE id < 4 SETTINGS asterisk_include_alias_columns = 1, asterisk_include_materialized_columns = 1
-- name: bind/star-apply-aggregate
SELECT * EXCEPT (reason) APPLY max APPLY (x -> toString(x)) FROM refunds_all
-- name: bind/star-except-pattern
SELECT * EXCEPT ('id$') FROM refunds_all
-- name: bind/star-inside-function
SELECT sum(cityHash64(* EXCEPT (reason))) FROM refunds_all
-- name: bind/columns-list
SELECT COLUMNS(id, amount) APPLY sum FROM refunds_all
-- name: bind/star-after-array-join
SELECT * FROM (SELECT id, related FROM products_all WHERE id < 9) ARRAY JOIN related
-- name: bind/subcolumns-through-subquery
SELECT u.address.city, tags.size0, age.null FROM (SELECT * FROM users_all WHERE id < 20) AS u
-- name: bind/subcolumn-of-padded-row
SELECT r.id, u.address.zip, u.tags.size0 FROM refunds_all AS r LEFT JOIN users_all AS u ON u.id = r.order_id
-- name: bind/map-subcolumns
SELECT props.keys, count() FROM events_all GROUP BY 1
-- name: bind/unaliased-expression-by-name
SELECT `count()`, `plus(user_id, 1)` FROM (SELECT user_id + 1, count() FROM orders_all WHERE user_id < 4 GROUP BY 1)
-- name: bind/function-spellings
SELECT COUNT(*), count(1), Count(DISTINCT user_id), countDistinct(status), SUM(amount), MAX(id), median(1) FROM orders_all
-- name: bind/count-distinct-implementation
SELECT count(DISTINCT user_id) FROM orders_all SETTINGS count_distinct_implementation = 'uniq'
-- name: bind/filter-clause
SELECT sum(amount) FILTER (WHERE status = 'paid'), count(*) FILTER (WHERE id < 9) FROM orders_all
-- name: bind/positions ordered
SELECT status, user_id % 2, count() FROM orders_all GROUP BY 2, 1 ORDER BY 3 DESC, 1, 2
-- name: bind/positions-off
SELECT count() FROM orders_all GROUP BY 1 SETTINGS enable_positional_arguments = 0
-- name: bind/parameters
SELECT id, {label:String}, {ids:Array(UInt64)} FROM {table:Identifier} WHERE id IN {ids:Array(UInt64)} AND {column:Identifier} > {least:UInt8}
-- name: bind/parameter-in-limit ordered
SELECT id FROM users_all ORDER BY id LIMIT {least:UInt8}
-- name: bind/parameter-to-view
SELECT count() FROM paid_with(m = {label:String})
-- name: bind/view-twice
SELECT count() FROM user_totals AS a JOIN user_totals AS b ON a.n = b.n AND a.user_id < b.user_id
-- name: bind/subquery-settings
SELECT count(), count(amount) FROM (SELECT r.amount AS amount FROM orders_all AS o LEFT JOIN refunds_all AS r ON r.order_id = o.id SETTINGS join_use_nulls = 1)
-- name: operator/paste-join ordered
SELECT * FROM (SELECT id FROM users_all ORDER BY id LIMIT 9) AS a PASTE JOIN (SELECT id FROM orders_all ORDER BY id DESC LIMIT 9) AS b
-- name: operator/three-usings
SELECT order_id, count() FROM refunds_all AS r FULL JOIN payments_all AS p USING (order_id) FULL JOIN items_all AS i USING (order_id) WHERE order_id < 70 GROUP BY order_id
-- name: operator/using-with-nulls
SELECT order_id, r.order_id, p.order_id FROM refunds_all AS r RIGHT JOIN payments_all AS p USING (order_id) WHERE p.id < 40 SETTINGS join_use_nulls = 1
-- name: operator/default-strictness
SELECT count() FROM orders_all AS o LEFT JOIN items_all AS i ON i.order_id = o.id SETTINGS join_default_strictness = 'ANY'
-- name: operator/constant-join-condition
SELECT count(), count(r.reason) FROM products_all AS p LEFT JOIN refunds_all AS r ON 1 = 0
-- name: operator/asof-using
SELECT a.id, b.id FROM (SELECT id, user_id, created AS t FROM orders_all WHERE id < 300) AS a ASOF LEFT JOIN (SELECT id, user_id, created + 1 AS t FROM orders_all) AS b USING (user_id, t)
-- name: operator/prewhere-before-full-join
SELECT count(), countIf(o.id = 0) FROM orders_all AS o FULL JOIN refunds_all AS r ON r.order_id = o.id PREWHERE o.id < 100
-- name: operator/prewhere-before-final
SELECT count(), sum(qty) FROM stock_all FINAL PREWHERE ver = 1
-- name: operator/final-setting
SELECT count(), sum(s.qty) FROM products_all AS p JOIN stock_all AS s ON s.product_id = p.id SETTINGS final = 1
-- name: operator/two-arrays-joined
SELECT id, r, n FROM products_all LEFT ARRAY JOIN related AS r, arrayEnumerate(related) AS n WHERE id < 12
-- name: operator/one-array-join-used-twice
SELECT arrayJoin(tags) AS t, length(arrayJoin(tags)), count() FROM users_all WHERE arrayJoin(tags) != 'vip' GROUP BY t
-- name: operator/totals-before-having ordered
SELECT status, count() AS n FROM orders_all GROUP BY status WITH TOTALS HAVING n > 1000 ORDER BY status SETTINGS totals_mode = 'before_having'
-- name: operator/rollup-with-totals
SELECT status, coupon, count() FROM orders_all GROUP BY ROLLUP(status, coupon) WITH TOTALS
-- name: operator/named-window-with-frame
SELECT id, sum(amount) OVER w, lagInFrame(id) OVER w, ntile(3) OVER (ORDER BY id) FROM refunds_all WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)
-- name: operator/window-in-order-by ordered
SELECT id FROM refunds_all ORDER BY row_number() OVER (PARTITION BY reason ORDER BY id), id
-- name: operator/limit-setting ordered
SELECT id FROM users_all ORDER BY id LIMIT 20 SETTINGS limit = 5, offset = 2
-- name: operator/union-default-mode
SELECT status FROM orders_all UNION SELECT status FROM orders_all SETTINGS union_default_mode = 'DISTINCT'
-- name: operator/guarded-division
SELECT count() FROM (SELECT id, name FROM users_all WHERE id != 0) AS u JOIN orders_all AS o ON o.user_id = u.id WHERE intDiv(100, length(u.name)) > 9
-- name: operator/one-clock
SELECT uniqExact(t) FROM (SELECT now64(9) AS t FROM users_all UNION ALL SELECT now64(9) FROM (SELECT DISTINCT status FROM orders_all)) WHERE t < now() - 3600
-- name: operator/random-is-drawn-once
SELECT count() FROM (SELECT rand() % 2 AS coin FROM orders_all) WHERE coin = 0 OR coin = 1
-- name: correlated/exists-under-or
SELECT count() FROM users_all AS u WHERE u.tier = 'gold' OR EXISTS (SELECT 1 FROM orders_all AS o WHERE o.user_id = u.id AND o.amount > 490)
-- name: correlated/two-exists-under-or
SELECT count() FROM orders_all AS o WHERE EXISTS (SELECT 1 FROM refunds_all AS r WHERE r.order_id = o.id) OR NOT EXISTS (SELECT 1 FROM items_all AS i WHERE i.order_id = o.id)
-- name: correlated/exists-in-select
SELECT id, EXISTS (SELECT 1 FROM refunds_all AS r WHERE r.order_id = o.id) AS refunded FROM orders_all AS o WHERE id < 200
-- name: correlated/nested-exists
SELECT count() FROM users_all AS u WHERE EXISTS (SELECT 1 FROM orders_all AS o WHERE o.user_id = u.id AND NOT EXISTS (SELECT 1 FROM payments_all AS p WHERE p.order_id = o.id))
-- name: correlated/inequality-alone
SELECT id, (SELECT max(b.amount) FROM refunds_all AS b WHERE b.id < a.id) AS before FROM refunds_all AS a WHERE id > 1
-- name: correlated/average-of-own-group
SELECT count() FROM orders_all AS o WHERE o.amount > (SELECT 1.2 * avg(x.amount) FROM orders_all AS x WHERE x.user_id = o.user_id)
-- name: correlated/nullable-key
SELECT count() FROM users_all AS u WHERE NOT EXISTS (SELECT 1 FROM users_all AS r WHERE r.id = u.referrer_id AND r.age > 40)
-- name: correlated/scalar-without-aggregate
SELECT r.id, (SELECT o.amount FROM orders_all AS o WHERE o.id = r.order_id) AS paid FROM refunds_all AS r
-- name: correlated/quantified
SELECT count() FROM orders_all WHERE amount > ALL (SELECT amount FROM refunds_all) OR amount < ANY (SELECT price FROM products_all WHERE id < 3)
-- name: correlated/quantified-over-nothing
SELECT countIf(id > ALL (SELECT id FROM refunds_all WHERE id > 9999)), countIf(id = ALL (SELECT id FROM refunds_all WHERE id > 9999)), countIf(id != ANY (SELECT id FROM refunds_all)) FROM users_all
-- name: correlated/without-a-key
SELECT count() FROM refunds_all AS a WHERE EXISTS (SELECT 1 FROM products_all AS p WHERE p.price > a.amount)
-- name: correlated/keys-without-common-type
SELECT count() FROM users_all AS u WHERE EXISTS (SELECT 1 FROM events_all AS e WHERE e.product_id = u.id)
-- name: operator/distinct-variants
SELECT id FROM users_all WHERE id < 5 UNION DISTINCT SELECT product_id FROM events_all WHERE product_id < 5
-- name: operator/asof-on-constant-key
SELECT a.id, p.id FROM (SELECT 1 AS one, id FROM refunds_all) AS a ASOF LEFT JOIN products_all AS p ON a.one = p.parent_id AND a.id > p.id
-- name: operator/constant-key-over-nothing
SELECT max(id) FROM users_all WHERE id > 9999 GROUP BY 'all'
-- name: correlated/integer-against-float
SELECT count() FROM products_all AS p WHERE EXISTS (SELECT 1 FROM users_all AS u WHERE u.score = toInt64(p.id))
-- name: operator/subquery-in-key
SELECT id IN (SELECT order_id FROM refunds_all) AS refunded, count() FROM orders_all GROUP BY id IN (SELECT order_id FROM refunds_all)
-- name: operator/null-is-in-a-set
SELECT countIf(age IN (20, NULL)), countIf(age NOT IN (20, 21)), countIf(age IN (SELECT parent_id FROM products_all)), countIf(age NOT IN (SELECT parent_id FROM products_all WHERE id > 9)) FROM users_all SETTINGS transform_null_in = 1
-- name: correlated/keys-under-or
SELECT count() FROM products_all AS p WHERE p.id < 40 AND EXISTS (SELECT 1 FROM items_all AS i WHERE i.product_id = p.id OR i.price = p.price)
-- name: operator/offset-extreme-of-nothing
SELECT min(id + 1), max(5 - id), min(toUInt8(2) + id - 7), max(signup + 1) FROM users_all WHERE id > 9999 UNION ALL SELECT min(id + 1), max(5 - id), min(2 + id - 7), max(signup + 1) FROM users_all
-- name: correlated/within-a-shared-subquery
SELECT count() FROM users_all WHERE id IN (SELECT n.k FROM (SELECT number AS k FROM numbers(500)) AS n WHERE n.k = 3 OR EXISTS (SELECT 1 FROM refunds_all AS r WHERE r.order_id <= n.k))
-- name: operator/extreme-of-a-computed-column
SELECT min(next) FROM (SELECT id + 1 AS next FROM refunds_all WHERE id > 9999)
-- name: operator/mixed-signs-in-a-negated-condition
SELECT count() FROM refunds_all AS r CROSS JOIN (SELECT count() AS n FROM users_all) AS u WHERE NOT (u.n != toInt64(r.order_id) AND r.order_id > 50)
-- name: operator/states-cross-an-exchange
SELECT u.country, uniqMerge(s), sum(finalizeAggregation(a[1])) FROM (SELECT id AS k, uniqState(user_id) AS s, [sumState(id)] AS a FROM orders_all GROUP BY id ORDER BY id LIMIT 500) AS o JOIN users_all AS u ON u.id = o.k GROUP BY 1
-- name: correlated/nested-under-an-ordered-alias ordered
SELECT if(u.id IS NULL, (SELECT max(v.id) FROM users_all AS v WHERE EXISTS (SELECT 1 FROM users_all AS w WHERE w.id = v.id)), u.id) AS c FROM users_all AS u ORDER BY c DESC LIMIT 3
-- name: operator/join-key-that-folds-to-a-constant
SELECT count(), sum(u.id) FROM (SELECT CASE WHEN 3 = 2 THEN o.user_id END AS k FROM orders_all AS o LEFT SEMI JOIN numbers(5) AS n ON o.id = n.number) AS t LEFT JOIN users_all AS u ON t.k = u.id
-- name: operator/distinct-count-in-subtotals
SELECT status, count(DISTINCT user_id) FROM orders_all GROUP BY ROLLUP(status)
-- name: operator/distinct-count-in-totals
SELECT status, uniqExactIf(user_id, id > 5), uniqExact(user_id) FROM orders_all GROUP BY status WITH TOTALS
-- name: correlated/condition-that-folds-to-true
SELECT count() FROM refunds_all AS r WHERE r.order_id = 0 OR EXISTS (SELECT 1 FROM users_all AS u WHERE u.id >= r.order_id OR NOT (u.id = u.age AND u.id < 0))
-- name: operator/extreme-over-one-empty-group
SELECT max(7), uniq(1) FROM (SELECT count() FROM orders_all WHERE id > 999999)
-- name: operator/subtotals-of-a-sharding-key
SELECT status, ship_country, grouping(ship_country), count(DISTINCT user_id), avg(amount) FROM orders_all GROUP BY CUBE(status, ship_country)
-- name: operator/subtotals-of-nothing
SELECT status, count(DISTINCT user_id), sum(discount), min(amount) FROM orders_all WHERE id > 999999 GROUP BY GROUPING SETS ((status), ())
-- name: operator/first-ranks-of-each
SELECT status, amount, rank() OVER w AS place, dense_rank() OVER w FROM orders_all WINDOW w AS (PARTITION BY status ORDER BY intDiv(amount, 10) DESC) QUALIFY place <= 4
-- name: bind/replaced-column-by-its-table
SELECT * REPLACE (id + 1 AS id) FROM refunds_all AS r WHERE r.id = 4
-- name: operator/negative-factor-of-nothing
SELECT min(id / -2), max(-1.5 * id), sum(id / -4), sum(id * -2), min(id * -2 + 1) FROM users_all WHERE id > 9999
UNION ALL SELECT min(id / -2), max(-1.5 * id), sum(id / -4), sum(id * -2), min(id * -2 + 1) FROM users_all
-- name: bind/materialized-cte-is-drawn-once
WITH t AS MATERIALIZED (SELECT id, rand() AS r FROM users_all) SELECT count() FROM t AS a JOIN t AS b USING (id) WHERE a.r = b.r SETTINGS enable_materialized_cte = 1
-- name: bind/functions-without-parentheses
SELECT count(), any(CURRENT_USER) FROM events_all WHERE ts < CURRENT_TIMESTAMP + 5 AND ts < current_date + 1
-- name: bind/formatted-row-without-names
SELECT formatRow('CSV', *) FROM (SELECT status, count() AS c FROM orders_all GROUP BY 1)
-- name: operator/pattern-of-an-aggregate-under-or
SELECT n, n > 5 OR first LIKE 'Z%' FROM (SELECT max(id) AS n, min(name) AS first FROM users_all GROUP BY tier) WHERE n > 997 OR first LIKE 'A%'
-- name: operator/asof-on-a-scalar-subquery
SELECT sum(r.id) FROM (SELECT (SELECT max(id) FROM refunds_all) AS k FROM users_all) AS t ASOF LEFT JOIN refunds_all AS r ON t.k = r.id AND t.k >= r.id
-- name: correlated/nan-equals-nothing
SELECT count() FROM users_all AS a WHERE EXISTS (SELECT 1 FROM users_all AS b WHERE a.score = b.score AND b.id > 500)
-- name: bind/position-with-an-alias ordered
SELECT id, age FROM users_all ORDER BY 2 AS x, id LIMIT 2
-- name: bind/tuple-of-keys
SELECT tier, country, count() FROM users_all GROUP BY (tier, country)
-- name: bind/tuple-in-a-rollup
SELECT (tier, country) AS pair, count() FROM users_all GROUP BY ROLLUP(pair)
-- name: operator/constants-in-filled-rows ordered
SELECT id, 'a', 7 AS c FROM users_all WHERE id < 2 ORDER BY id WITH FILL TO 4 INTERPOLATE (c AS c + 1)
-- name: operator/totals-of-computed-keys
SELECT toYear(signup), age % 3, count() FROM users_all GROUP BY 1, 2 WITH TOTALS
-- name: correlated/type-of-a-dead-branch
SELECT if(1 = 2, (SELECT max(r.id) FROM refunds_all AS r WHERE EXISTS (SELECT 1 FROM users_all AS u WHERE u.id = r.order_id)), id) AS c FROM products_all
-- name: operator/lone-uniq-of-distinct-rows
SELECT uniqHLL12(id) FROM (SELECT DISTINCT id FROM orders_all)
-- name: operator/lone-uniq-counts-a-null-key
WITH ages AS (SELECT age, count() AS n FROM users_all GROUP BY age) SELECT uniqExact(age) FROM ages WHERE n > 1
-- name: operator/uniq-within-an-expression-does-not
SELECT (SELECT uniqExact(age) + 0 FROM (SELECT age FROM users_all GROUP BY age HAVING count() > 1 ORDER BY age NULLS FIRST LIMIT 9)) FROM refunds_all
-- name: subquery/null-scalar-beside-a-join-key
SELECT count() FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id WHERE o.id + u.id > (SELECT max(nullIf(id, id)) FROM refunds_all)
-- name: operator/null-constant-beside-a-join-key
SELECT count() FROM orders_all AS o JOIN users_all AS u ON u.id = o.user_id WHERE NOT (o.id + u.id > toUInt8OrNull('x'))
-- name: operator/null-constant-column-beside-a-join-key
SELECT count() FROM orders_all AS o JOIN (SELECT id, toUInt8OrNull('x') AS n FROM users_all) AS u ON u.id = o.user_id WHERE o.id + u.id != u.n
-- name: subquery/null-constant-in-a-correlation
SELECT count() FROM users_all AS u WHERE EXISTS (SELECT 1 FROM orders_all AS o WHERE o.user_id = u.id AND o.id + u.id > toUInt8OrNull('x'))
-- name: named-after-exists/on-any-shard
SELECT if(EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 1 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id, 10), if(EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 2 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id, 20), if(EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 3 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id, 30), CASE WHEN NOT EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 5000 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)) THEN id END, id + (SELECT max(id) FROM refunds_all) FROM products_all
-- name: named-after-exists/with-a-cte-and-an-alias
WITH chosen AS (SELECT id FROM users_all WHERE id < 4) SELECT * FROM (WITH 2 AS two SELECT two + 1 AS three, id + EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = three AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id - EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = two AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id * EXISTS (SELECT 1 FROM chosen WHERE id > two) FROM products_all)
-- name: named-after-exists/beside-a-correlated-one
SELECT id + EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 2 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), EXISTS (SELECT 1 FROM refunds_all AS r WHERE r.order_id = p.id), id - EXISTS (SELECT 1 FROM numbers(0)), 1 IN (SELECT id FROM users_all) FROM products_all AS p
-- name: named-after-exists/beside-repeated-names
SELECT id, id, id + EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 1 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id - EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 2 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)), id * EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 3 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)) FROM products_all
-- name: named-after-exists/beside-text-like-a-mark
SELECT 'bitOr(in(1, _subquery_1), _exists_0)', 'bitOr(1, _exists__0)', EXISTS (SELECT 1 FROM users_all)
-- name: named-after-exists/under-settings-for-the-result
SELECT id + EXISTS (SELECT 1 FROM users_all AS a WHERE a.id = 2 AND a.id = (SELECT min(b.id) FROM users_all AS b WHERE b.id = a.id)) FROM products_all ORDER BY id SETTINGS offset = 3, limit = 2
-- name: named-after-exists/not-where-the-setting-is-off
SELECT id + EXISTS (SELECT 1 FROM users_all WHERE id = 2) FROM products_all SETTINGS execute_exists_as_scalar_subquery = 0
-- name: exists-is-a-constant-beside-low-cardinality
SELECT concat(toLowCardinality(name), toString(EXISTS (SELECT 1 FROM users_all WHERE id = 3))) AS c FROM users_all
-- name: limit-on-a-window-over-distinct-rows
SELECT count() OVER () FROM (SELECT DISTINCT user_id FROM orders_all) LIMIT 1
-- name: limit-setting-on-a-window-over-groups
SELECT uniq(k) OVER () FROM (SELECT user_id AS k FROM orders_all GROUP BY k) SETTINGS limit = 1
-- name: limit-on-a-join-to-generated-rows
SELECT n.k FROM (SELECT number AS k FROM numbers(50)) AS n JOIN (SELECT max(id) % 50 AS k FROM users_all) AS u ON u.k = n.k LIMIT 1
-- name: limit-setting-on-a-join-to-generated-rows
SELECT n.k FROM (SELECT max(id) % 50 AS k FROM users_all) AS u JOIN (SELECT number AS k FROM numbers(50)) AS n ON u.k = n.k SETTINGS limit = 1
-- name: exists-over-a-join-to-generated-rows
SELECT count() FROM products_all WHERE EXISTS (SELECT 1 FROM (SELECT number AS k FROM numbers(50)) AS n JOIN users_all AS u ON u.id = n.k + 1 AND u.id > 40)
-- name: chained-comparisons/date-and-time
SELECT count() FROM (SELECT * FROM orders_all WHERE day < created) WHERE created < '2024-03-01 12:00:00'
-- name: chained-comparisons/time-zones
SELECT count() FROM (SELECT * FROM (SELECT toTimeZone(ts, 'Asia/Tokyo') AS early, ts + 1 AS late FROM events_all) WHERE early < late) WHERE late < '2024-10-01 12:00:00'
-- name: chained-comparisons/enum-and-text
SELECT count() FROM (SELECT * FROM users_all WHERE toString(tier) = tier) WHERE toString(tier) > 'c'
-- name: chained-comparisons/padded-text
SELECT count() FROM (SELECT * FROM products_all WHERE sku = '0001') WHERE sku = toFixedString('0001', 6)
-- name: correlated/rows-with-a-null
SELECT count() FROM orders_all AS a WHERE EXISTS (SELECT 1 FROM orders_all AS b WHERE (b.status, b.coupon) = (a.status, a.coupon) AND b.id < 5)
-- name: correlated/rows-with-a-null-under-or
SELECT count() FROM (SELECT id, (status, coupon) AS pair FROM orders_all) AS a WHERE EXISTS (SELECT 1 FROM orders_all AS b WHERE ((b.status, b.coupon) = a.pair OR a.id = b.id + 9) AND b.id < 5)
-- name: filter-on-floats-under-or-is-no-key
SELECT count() FROM (SELECT id, [0., -0., nan, 1][id % 4 + 1] AS x FROM products_all) AS a, (SELECT id, [0., nan][id % 2 + 1] AS x FROM users_all WHERE id < 4) AS b WHERE a.x = b.x OR a.id = b.id + 100
-- name: null-safe-filter-on-floats-is-no-key
SELECT count() FROM (SELECT [0., -0.][id % 2 + 1] AS x FROM products_all) AS a, (SELECT id * 0. AS x FROM users_all WHERE id < 4) AS b WHERE a.x IS NOT DISTINCT FROM b.x
-- name: grouping-again-drops-the-totals
SELECT k FROM (SELECT user_id AS k, count() AS n FROM orders_all GROUP BY k WITH TOTALS) GROUP BY k, n
-- name: running-count-of-a-nullable-value
SELECT id, count(x) OVER (ORDER BY id) FROM (SELECT id, age + 1 AS x FROM users_all)
-- name: choice-by-a-nullable-subquery-beside-an-alias
SELECT id AS key, if(id >= (SELECT max(age) FROM users_all), 1, 2), if(key >= ALL (SELECT age FROM users_all), 1, 2) FROM products_all
-- name: running-sum-of-a-shifted-value
SELECT sum(x) OVER (ORDER BY x) FROM (SELECT id - 1 AS x FROM (SELECT id FROM users_all ORDER BY id LIMIT 50))
-- name: totals-of-a-subquerys-negated-key
SELECT x, count() FROM (SELECT -toFloat64(id % 3 + 1) AS x FROM (SELECT id FROM users_all ORDER BY id LIMIT 50)) GROUP BY x WITH TOTALS
-- name: uniq-of-a-subquerys-tuple
SELECT uniqExact(x), count() FROM (SELECT tuple(age) AS x FROM (SELECT age FROM users_all ORDER BY id LIMIT 50))
-- name: distinct-texts-of-times-when-clocks-go-back
SELECT DISTINCT toString(toDateTime(1698537600 + id * 600, 'Europe/Berlin')) FROM (SELECT id FROM users_all ORDER BY id LIMIT 20)

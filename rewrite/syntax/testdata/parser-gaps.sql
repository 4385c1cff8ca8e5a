-- Valid statements that a general SQL parser rejects or misreads.
-- Each reads a sharded table: nK holds the numbers below K, and `one` holds one row.
-- name: silent/totals-no-group
SELECT count() FROM n4 WITH TOTALS
-- name: silent/parametric-distinct
SELECT arraySort(groupArray(5)(DISTINCT number % 2)) FROM n4
-- name: silent/tuple-one
SELECT toTypeName((1,)) FROM one
-- name: silent/using-then-comma
SELECT count() FROM n3 AS a JOIN n2 AS b USING (number), n2 AS c
-- name: silent/interval-negative
SELECT toDate(9) + INTERVAL -1 DAY FROM one
-- name: silent/select-all
SELECT ALL number FROM n4
-- name: silent/cast-op-negative
SELECT -1::String FROM one
-- name: silent/cast-op-array-text
SELECT [1,2]::String FROM one
-- name: silent/heredoc
SELECT $$two words$$ FROM one
-- name: silent/nested-comment
SELECT 1 FROM one /* a /* b */ WHERE 0 -- */
-- name: silent/ident-doubled-quote
SELECT "a""b" FROM (SELECT 1 AS a, 2 AS `a"b` FROM one)
-- name: silent/ident-escaped-backtick
SELECT 1 AS `a\`--`, 2 FROM one
-- name: silent/paste-join-as-alias
SELECT * FROM numbers(2) PASTE JOIN (SELECT 7 AS x FROM n2) AS b SETTINGS joined_subquery_requires_alias = 0
-- name: silent/natural-join-as-alias
SELECT count() FROM n3 NATURAL JOIN n2 AS b SETTINGS joined_subquery_requires_alias = 0
-- name: silent/keyword-column-on
WITH x -> x AS `ON` SELECT ON(dummy) dummy FROM one
-- name: tree/on-then-comma
SELECT count() FROM n3 AS a JOIN n2 AS b ON a.number = b.number, n2 AS c
-- name: tree/join-chain
SELECT count() FROM n2 AS c, n3 AS a RIGHT JOIN n5 AS b ON a.number = b.number
-- name: tree/except-chain
SELECT 1 FROM one EXCEPT SELECT 1 FROM one EXCEPT SELECT 1 FROM one
-- name: tree/intersect-precedence
SELECT 1 FROM one INTERSECT SELECT 2 UNION ALL SELECT 3
-- name: tree/union-mix
SELECT 1 UNION ALL SELECT 1 UNION DISTINCT SELECT 2 FROM one
-- name: tree/except-as-modifier
SELECT 1 EXCEPT (SELECT 2 FROM one)
-- name: tree/array-join-lowercase
select x from (select [1, 2] as arr from one) array join arr as x
-- name: tree/compare-then-in
SELECT 1 = 2 IN (0) FROM one
-- name: tree/compare-then-between
SELECT 2 = 2 BETWEEN 1 AND 3 FROM one
-- name: tree/like-then-in
SELECT 'a' LIKE 'a' IN (1) FROM one
-- name: tree/between-then-compare
SELECT 2 BETWEEN 1 AND 3 = 1 FROM one
-- name: tree/minus-then-cast
SELECT -number::UInt8 FROM n2
-- name: tree/minus-then-postfix
SELECT -tuple(1, 2).1 FROM one
-- name: tree/cast-then-subscript
SELECT (1, 2)::Point.1 FROM one
-- name: tree/lambda-no-parens
SELECT arrayMap(x, y -> x + y, [1], [2]) FROM one
-- name: tree/position-in
SELECT position('b' IN 'abc') FROM one
-- name: tree/cast-type-expression
SELECT CAST(1, toTypeName(x)) FROM (SELECT 2 AS x FROM one)
-- name: tree/literals-as-identifiers
SELECT NULL, true, inf, $$abc$$, * FROM one
-- name: tree/quantified-subquery
SELECT 1 = ANY (SELECT 1) FROM one
-- name: tree/star-like
SELECT * LIKE 'x%' FROM (SELECT 1 AS x, 2 AS y FROM one)
-- name: reject/order-nulls ordered
SELECT number FROM n4 ORDER BY number DESC NULLS FIRST
-- name: reject/order-collate ordered
SELECT toString(number) AS s FROM n4 ORDER BY s COLLATE 'en'
-- name: reject/anti-left
SELECT 1 FROM n3 AS a ANTI LEFT JOIN n2 AS b ON a.number = b.number
-- name: reject/asof-inner
SELECT 1 FROM n3 AS a ASOF INNER JOIN n2 AS b ON a.number % 2 = b.number % 2 AND a.number >= b.number
-- name: reject/any-left-outer
SELECT 1 FROM n3 AS a ANY LEFT OUTER JOIN n2 AS b ON a.number = b.number
-- name: reject/paste-join
SELECT * FROM (SELECT * FROM n3 ORDER BY number) AS a PASTE JOIN (SELECT * FROM n2 ORDER BY number) AS b
-- name: reject/natural-join
SELECT * FROM n3 AS a NATURAL JOIN n2 AS b
-- name: reject/paren-join
SELECT 1 FROM (n3 AS a JOIN n2 AS b ON a.number = b.number)
-- name: reject/on-then-comma-bare-alias
SELECT count() FROM n3 AS a JOIN n2 AS b ON a.number = b.number, n2 c
-- name: reject/array-join-lowercase
select x from one array join [1, 2] as x
-- name: reject/limit-with-ties
SELECT number FROM n4 ORDER BY number % 2 LIMIT 1 WITH TIES
-- name: reject/offset-fetch ordered
SELECT number FROM n4 ORDER BY number OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY
-- name: reject/top-paren ordered
SELECT TOP (2) number FROM n4 ORDER BY number
-- name: reject/qualify
SELECT number FROM n4 WHERE number > 0 QUALIFY row_number() OVER (ORDER BY number) = 1
-- name: reject/distinct-on-expr ordered
SELECT DISTINCT ON (number % 2) number FROM n4 ORDER BY number
-- name: reject/count-all
SELECT count(ALL number) FROM n4
-- name: reject/window-expr-bound
SELECT sum(number) OVER (ORDER BY number ROWS BETWEEN 1 + 1 PRECEDING AND CURRENT ROW) FROM n4
-- name: reject/respect-nulls
SELECT first_value(number) RESPECT NULLS OVER (ORDER BY number) FROM n4
-- name: reject/agg-filter
SELECT count() FILTER (WHERE number > 1) FROM n4
-- name: reject/parametric-alias
SELECT quantile(0.5)(number AS n), max(n) FROM n4
-- name: reject/param-table
SELECT * FROM {tbl:Identifier}
-- name: reject/param-minus
SELECT {x:UInt8}-1 FROM one
-- name: reject/settings-float
SELECT 1 FROM one SETTINGS totals_auto_threshold = 0.5, os_threads_nice_value_query = -1
-- name: reject/settings-default
SELECT 1 FROM one SETTINGS max_threads = DEFAULT
-- name: reject/settings-bare
SELECT 1 FROM one SETTINGS join_use_nulls
-- name: reject/format-then-settings
SELECT 1 FROM one FORMAT TSVWithNamesAndTypes SETTINGS max_threads = 1
-- name: reject/star-except-bare
SELECT * EXCEPT x FROM (SELECT 1 AS x, 2 AS y FROM one)
-- name: reject/star-except-strict
SELECT * EXCEPT STRICT (x) FROM (SELECT 1 AS x, 2 AS y FROM one)
-- name: reject/star-apply-bare
SELECT * APPLY toString FROM (SELECT 1 AS x, 2 AS y FROM one)
-- name: reject/star-qualified
SELECT a.*, gaps.one.* FROM n3 AS a, gaps.one
-- name: reject/star-in-func
SELECT tuple(* EXCEPT (x)) FROM (SELECT 1 AS x, 2 AS y FROM one)
-- name: reject/comment-hash
SELECT 1 FROM one # note
-- name: reject/comment-slashes
SELECT 1 FROM one // note
-- name: reject/ident-backslash-quote
SELECT 1 AS `a\`b` FROM one
-- name: reject/ident-digit-start
SELECT 1 AS 1st FROM one
-- name: reject/unicode-quotes
SELECT ‘a’ AS “b” FROM one
-- name: reject/hex-string
SELECT x'4142' FROM one
-- name: reject/num-underscore
SELECT 1_000 FROM one
-- name: reject/double-minus-col
SELECT - - number FROM n4
-- name: reject/date-literal
SELECT DATE '2020-01-02' FROM one
-- name: reject/interval-plural
SELECT toDate(0) + INTERVAL 2 DAYS FROM one
-- name: reject/interval-string
SELECT toDate(0) + INTERVAL '2 day' AS d FROM one
-- name: reject/interval-subsecond
SELECT toDateTime64(0, 9) + INTERVAL 1 MICROSECOND + INTERVAL 1 NANOSECOND FROM one
-- name: reject/interval-to
SELECT toDate(0) + INTERVAL '1-2' YEAR TO MONTH FROM one
-- name: reject/extract-epoch
SELECT EXTRACT(EPOCH FROM toDateTime(5)) FROM one
-- name: reject/at-time-zone
SELECT toDateTime(0) AT TIME ZONE 'UTC' FROM one
-- name: reject/cast-op-nested-tuple
SELECT [(1, 2)]::Array(Tuple(a Int8, b Int8)) FROM one
-- name: reject/cast-multiword
SELECT CAST(1 AS DOUBLE PRECISION) FROM one
-- name: reject/cast-type-expr2
SELECT CAST(1, 'Int' || '8') FROM one
-- name: reject/cast-inner-alias
SELECT CAST(1 AS x, 'String') FROM one
-- name: reject/cast-json
SELECT '{}'::JSON(max_dynamic_paths = 4, a UInt8) FROM one
-- name: reject/is-not-distinct
SELECT 1 IS NOT DISTINCT FROM NULL FROM one
-- name: reject/spaceship
SELECT 1 <=> NULL FROM one
-- name: reject/is-true
SELECT (1 = 1) IS TRUE FROM one
-- name: reject/div
SELECT 7 DIV 2 FROM one
-- name: reject/like-escape
SELECT 'a%' LIKE 'a!%' ESCAPE '!' FROM one
-- name: reject/scalar-with
SELECT (WITH 1 AS x SELECT x) FROM one
-- name: reject/in-paren-union
SELECT 1 IN ((SELECT 1) UNION ALL (SELECT 2)) FROM one
-- name: reject/tuple-index-nested
SELECT t.1.2 FROM (SELECT ((1, 2), 3) AS t FROM one)
-- name: reject/json-typed
SELECT j.a.:Int64 FROM (SELECT '{}'::JSON AS j FROM one)
-- name: reject/json-subobject
SELECT j.^a FROM (SELECT '{}'::JSON AS j FROM one)
-- name: reject/case-minus
SELECT CASE -1 WHEN 1 THEN 2 ELSE 3 END FROM one
-- name: reject/alias-where
SELECT x FROM n4 WHERE number + 1 AS x
-- name: reject/alias-table-keyword
SELECT source.number FROM n1 source
-- name: reject/alias-columns
SELECT p FROM (SELECT 1 FROM one) AS q (p)
-- name: reject/keyword-column-format
SELECT 1, format('{}', 'a') FROM one
-- name: reject/from-first
FROM n4 SELECT number
-- name: reject/cte-recursive
WITH RECURSIVE r AS (SELECT 1 AS n FROM one UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r
-- name: reject/cte-materialized
WITH c AS MATERIALIZED (SELECT 1 FROM one) SELECT * FROM c
-- name: reject/cte-no-alias
WITH (1 AS x) SELECT x FROM one
-- name: reject/union-bare
SELECT 1 UNION SELECT 1 FROM one SETTINGS union_default_mode = 'DISTINCT'
-- name: reject/except
SELECT 1 EXCEPT SELECT 2 FROM one
-- name: reject/intersect-distinct
SELECT 1 INTERSECT DISTINCT SELECT 1 FROM one
-- name: reject/tablefn-view
SELECT * FROM view(SELECT 1 FROM one)
-- name: reject/tablefn-format
SELECT * FROM format(CSV, '1,2') AS f, one
-- name: reject/tablefn-array
SELECT * FROM values([1], [2]) AS v, one
-- name: reject/from-values
SELECT * FROM (VALUES (1, 2), (3, 4)) AS v, one
-- name: reject/from-explain
SELECT * FROM (EXPLAIN SELECT 1) AS e, one
-- name: reject/mysql-variable
SELECT @@version FROM one
-- name: reject/exists-select-star
SELECT EXISTS (SELECT * FROM n1)
-- name: reject/interval-negative-nested
SELECT (toDate(400) + INTERVAL -1 MONTH) FROM one
-- name: reject/qualified-tuple-index
SELECT q.t.1 FROM (SELECT (1, 2) AS t FROM one) AS q

-- Each query is followed by the rows that standard SQL gives, as computed by DuckDB 1.0.
-- name: scope/column-before-alias
SELECT id + 10 AS id FROM staff WHERE id < 3
-- want: 11; 12
-- name: scope/aggregate-named-as-its-column
SELECT team, sum(pay) AS pay, max(pay) AS top FROM staff WHERE pay > 0 GROUP BY team
-- want: NULL 80.25 80.25; 10 350.5 250.5; 40 100 100
-- name: scope/order-by-result-name ordered
SELECT -id AS id FROM staff ORDER BY id LIMIT 2
-- want: -6; -5
-- name: scope/names-ignore-case
SELECT S.Name FROM staff s WHERE S.ID = 1
-- want: ann
-- name: scope/derived-column-list
SELECT n, count(*) FROM (SELECT team, count(*) FROM staff GROUP BY team) AS t (team, n) GROUP BY n
-- want: 1 3; 3 1
-- name: scope/unaliased-derived-tables
SELECT * FROM (SELECT count(*) AS a FROM staff), (SELECT count(*) AS b FROM teams)
-- want: 6 3
-- name: padding/left
SELECT s.id, t.id, t.name FROM staff s LEFT JOIN teams t ON t.id = s.team
-- want: 1 10 red; 2 10 red; 3 20 green; 6 10 red; 4 NULL NULL; 5 NULL NULL
-- name: padding/full-using
SELECT id, head FROM (SELECT team AS id FROM staff) s FULL JOIN teams USING (id)
-- want: 10 1; 10 1; 20 NULL; 10 1; NULL NULL; 40 NULL; 30 9
-- name: padding/count-skips-it
SELECT t.name, count(s.id) FROM teams t LEFT JOIN staff s ON s.team = t.id GROUP BY t.name
-- want: red 3; blue 0; green 1
-- name: padding/rollup
SELECT name, grouping(name), count(*) FROM teams GROUP BY ROLLUP (name)
-- want: NULL 1 3; red 0 1; green 0 1; blue 0 1
-- name: empty/aggregates
SELECT count(*), count(id), count(DISTINCT id), sum(id), min(id), max(name), avg(id) FROM staff WHERE id > 99
-- want: 0 0 0 NULL NULL NULL NULL
-- name: empty/filtered-aggregate
SELECT team, sum(id) FILTER (WHERE id > 4) FROM staff GROUP BY team
-- want: NULL NULL; 10 6; 20 NULL; 40 5
-- name: empty/window-frame
SELECT id, sum(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING) FROM staff
-- want: 1 NULL; 2 1; 3 2; 4 3; 5 4; 6 5
-- name: empty/lag
SELECT id, lag(id) OVER (ORDER BY id), lead(name) OVER (ORDER BY id) FROM staff
-- want: 1 NULL bob; 2 1 cy; 3 2 di; 4 3 ed; 5 4 flo; 6 5 NULL
-- name: empty/deviation-of-one-row
SELECT stddev_samp(id) FROM staff WHERE id = 1
-- want: NULL
-- name: empty/grand-total-of-rollup
SELECT name, sum(id), count(*) FROM staff WHERE id > 99 GROUP BY ROLLUP (name)
-- want: NULL NULL 0
-- name: number/division-by-zero
SELECT id, 100 / pay, id % (id - 1) FROM staff WHERE id IN (1, 6)
-- want: 1 1 NULL; 6 NULL 1
-- name: number/decimal-division
SELECT pay / 8 FROM staff WHERE id = 4
-- want: 10.03125
-- name: number/exact-literals
SELECT count(*) FROM staff WHERE pay * 0.07 BETWEEN 7.01 - 0.01 AND 6.99 + 0.01
-- want: 2
-- name: number/halves-round-away
SELECT id, round(id / 2) FROM staff
-- want: 1 1; 2 1; 3 2; 4 2; 5 3; 6 3
-- name: cast/keeps-null
SELECT id, CAST(team AS VARCHAR), CAST(pay AS DECIMAL(10, 3)) FROM staff WHERE id IN (3, 4)
-- want: 3 20 NULL; 4 NULL 80.25
-- name: set/union
SELECT team FROM staff UNION SELECT id FROM teams
-- want: 10; NULL; 30; 20; 40
-- name: set/intersect
SELECT team FROM staff INTERSECT SELECT id FROM teams
-- want: 10; 20
-- name: set/except
SELECT team FROM staff EXCEPT SELECT id FROM teams WHERE id > 10
-- want: 10; NULL; 40
-- name: set/nulls-are-alike
SELECT team FROM staff INTERSECT SELECT head FROM teams
-- want: NULL
-- name: in/null-in-list
SELECT id, id IN (1, NULL), id NOT IN (1, NULL) FROM staff WHERE id < 3
-- want: 1 1 0; 2 NULL NULL
-- name: in/null-in-subquery
SELECT count(*) FROM staff WHERE id NOT IN (SELECT head FROM teams)
-- want: 0
-- name: in/three-values
SELECT id, id IN (SELECT head FROM teams), team IN (SELECT id FROM teams) FROM staff
-- want: 1 1 1; 2 NULL 1; 3 NULL 1; 4 NULL NULL; 5 NULL 0; 6 NULL 1
-- name: in/null-and-empty-set
SELECT id FROM staff WHERE team NOT IN (SELECT id FROM teams WHERE id > 99)
-- want: 1; 2; 3; 4; 5; 6
-- name: in/under-not
SELECT id FROM staff WHERE NOT (id IN (SELECT head FROM teams) AND id < 5)
-- want: 5; 6
-- name: quantified/all-of-nothing
SELECT count(*) FROM staff WHERE pay > ALL (SELECT pay FROM staff WHERE id > 99)
-- want: 6
-- name: quantified/all-with-null
SELECT id, id > ALL (SELECT head FROM teams WHERE id < 30) FROM staff WHERE id < 3
-- want: 1 0; 2 NULL
-- name: quantified/any
SELECT id FROM staff WHERE pay > ANY (SELECT pay FROM staff WHERE team = 10)
-- want: 1; 2; 4; 5
-- name: correlated/count-of-nothing
SELECT id, (SELECT count(*) FROM staff s WHERE s.team = t.id) FROM teams t
-- want: 10 3; 20 1; 30 0
-- name: correlated/sum-of-nothing
SELECT id, (SELECT coalesce(sum(id), -1) FROM staff s WHERE s.team = t.id) FROM teams t
-- want: 10 9; 20 3; 30 -1
-- name: correlated/count-in-filter
SELECT id FROM teams t WHERE (SELECT count(*) FROM staff s WHERE s.team = t.id) = 0
-- want: 30
-- name: correlated/in
SELECT id FROM teams t WHERE head IN (SELECT id FROM staff s WHERE s.team = t.id)
-- want: 10
-- name: correlated/not-in
SELECT id FROM teams t WHERE head NOT IN (SELECT id FROM staff s WHERE s.team = t.id)
-- want: 30
-- name: correlated/all
SELECT id FROM staff a WHERE pay >= ALL (SELECT pay FROM staff b WHERE b.team = a.team)
-- want: 2; 4; 5
-- name: correlated/inequality
SELECT id, (SELECT count(*) FROM staff b WHERE b.pay < a.pay) FROM staff a
-- want: 1 2; 2 4; 3 0; 4 1; 5 2; 6 0
-- name: correlated/null-key-matches-by-or
SELECT id FROM staff s WHERE EXISTS (SELECT 1 FROM teams t WHERE t.id = s.team OR s.team IS NULL)
-- want: 4; 1; 2; 6; 3
-- name: correlated/two-levels-up
SELECT id FROM teams t WHERE EXISTS (SELECT 1 FROM staff a WHERE a.team = t.id AND EXISTS (SELECT 1 FROM staff b WHERE b.pay = a.pay AND b.team <> t.id))
-- want: 10
-- name: correlated/top-one
SELECT id, (SELECT name FROM staff s WHERE s.team = t.id ORDER BY s.id DESC LIMIT 1) FROM teams t
-- want: 10 flo; 20 cy; 30 NULL
-- name: correlated/in-having
SELECT team FROM staff s GROUP BY team HAVING min(id) = (SELECT max(head) FROM teams t WHERE t.id = s.team)
-- want: 10
-- name: correlated/grouped-inside
SELECT id FROM teams t WHERE EXISTS (SELECT pay FROM staff s WHERE s.team = t.id GROUP BY pay HAVING count(*) = 1 AND pay > 0)
-- want: 10
-- name: unsharded/empty-aggregate
SELECT max(low), 1 / min(low) FROM grades WHERE low < 0
-- want: NULL NULL
-- name: unsharded/padding
SELECT a.name, b.name FROM grades a LEFT JOIN grades b ON b.low = a.low + 100
-- want: c b; b a; a NULL
-- name: unsharded/no-table
SELECT 1 / 0, 2 IN (1, NULL)
-- want: NULL NULL
-- name: number/choice-between-scales
SELECT id, pay - coalesce(pay, 0.0), coalesce(pay, 0.125) FROM staff WHERE id IN (2, 3)
-- want: 2 0 250.5; 3 NULL 0.125
-- name: padding/rollup-without-aggregates
SELECT name FROM teams GROUP BY ROLLUP (name)
-- want: red; green; blue; NULL
-- name: set/count-beside-signed
SELECT id FROM staff EXCEPT SELECT count(*) FROM teams
-- want: 1; 2; 4; 5; 6
-- name: number/choice-of-count-or-signed
SELECT DISTINCT CASE WHEN team = 10 THEN count(*) ELSE min(id) END + 1 FROM staff GROUP BY team
-- want: 4; 5; 6
-- name: grand-total-whose-aggregate-is-not-read
SELECT count(*) FROM (SELECT team, sum(pay) FROM staff WHERE id > 99 GROUP BY ROLLUP(team)) AS t
-- want: 1
-- name: two-grand-totals
SELECT count(*) FROM (SELECT max(pay) FROM staff GROUP BY GROUPING SETS ((), ())) AS t
-- want: 2
-- name: two-keys-rolled-up-as-one
SELECT team, pay, count(*) FROM staff WHERE id < 3 GROUP BY ROLLUP((team, pay))
-- want: 10 100 1; 10 250.5 1; NULL NULL 2
-- name: order-of-a-whole-union ordered
SELECT id AS k FROM staff UNION ALL SELECT head FROM teams WHERE head > 1 ORDER BY k DESC LIMIT 3
-- want: 9; 6; 5
-- name: order-after-parentheses ordered
SELECT * FROM ((SELECT id FROM staff ORDER BY id LIMIT 2) UNION (SELECT id FROM teams ORDER BY id DESC LIMIT 1) ORDER BY 1 DESC LIMIT 2) AS t ORDER BY id
-- want: 2; 30
-- name: rollup-among-keys
SELECT team, pay, count(*) FROM staff WHERE id < 3 GROUP BY team, ROLLUP(pay)
-- want: 10 100 1; 10 250.5 1; 10 NULL 2
-- name: rollup-beside-cube
SELECT team, name, count(*) FROM staff WHERE id = 1 GROUP BY ROLLUP(team), CUBE(name)
-- want: 10 ann 1; 10 NULL 1; NULL ann 1; NULL NULL 1
-- name: group-by-nothing
SELECT count(*), sum(pay) FROM staff WHERE id > 99 GROUP BY ()
-- want: 0 NULL
-- name: comma-binds-last
SELECT count(*), count(g.low), count(s.id) FROM grades AS g, staff AS s RIGHT JOIN teams AS t ON s.team = t.id
-- want: 15 15 12
-- name: case-matches-no-null
SELECT CASE team WHEN NULL THEN 'none' WHEN 10 THEN 'ten' ELSE 'other' END FROM staff WHERE id IN (1, 4)
-- want: ten; other
-- name: dates-before-1970
SELECT DATE '1950-01-02' - CAST('1950-01-01' AS DATE), count(*) FROM staff WHERE DATE '1960-01-01' < DATE '1965-01-01'
-- want: 1 6
-- name: text-is-characters
SELECT upper('é' || name), substring('héllo' FROM 2 FOR 2), position('l' IN 'héllo') FROM staff WHERE id = 3
-- want: ÉCY él 3
-- name: substring-from-zero
SELECT id, substring(name FROM 0 FOR 3), substring(name FROM 0), concat('<', substring(name FROM id - 1 FOR 1), substring(name FROM 0 FOR 0), '>') FROM staff WHERE id < 3
-- want: 1 an ann <>; 2 bo bob <b>
-- name: row-with-a-null-joins-nothing
SELECT a.id FROM staff AS a JOIN staff AS b ON (a.team, a.pay) = (b.team, b.pay)
-- want: 1; 2; 5; 6
-- name: first-value-may-be-null
SELECT id, first_value(pay) OVER (ORDER BY id), last_value(team) OVER (ORDER BY id) FROM staff WHERE id IN (3, 4)
-- want: 3 NULL 20; 4 NULL NULL
-- name: not-in-a-list-of-columns
SELECT id FROM staff WHERE id NOT IN (team, 2) AND id < 5
-- want: 1; 3
-- name: decimal-among-integers
SELECT id FROM staff WHERE pay IN (SELECT 250 UNION SELECT 80 UNION SELECT low FROM grades)
-- want: 1; 5; 6
-- name: range-does-not-reach-null
SELECT id, count(*) OVER (ORDER BY team RANGE BETWEEN CURRENT ROW AND 5 FOLLOWING) FROM staff WHERE id IN (3, 4, 5)
-- want: 3 1; 4 1; 5 1

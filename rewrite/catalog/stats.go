package catalog

// Stats describes a table's rows: all shards' for a sharded table, one copy's otherwise.
type Stats struct {
	Rows float64
	// Columns may lack any column.
	Columns map[string]*ColumnStats
}

// ColumnStats describes one column's values.
type ColumnStats struct {
	// Width is the mean uncompressed size of a value in bytes.
	Width float64
	// Distinct counts values other than NULL.
	Distinct float64
	// NullShare is between 0 and 1.
	NullShare float64
	// Frequent maps the most common values, as toString prints them, to their share of all rows.
	Frequent map[string]float64
	// Bounds cut the values into equally filled buckets, from the least value to the greatest.
	// Dates are days since 1970 and times are seconds. Only numbers, dates and times have them.
	Bounds []float64
}

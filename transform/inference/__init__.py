"""Running the SQL: its inputs, and the results as types."""

"""`why`: who is stuck, and the rows from which `sql/why/` and `sql/causes/` work out the cause."""

"""`fit`: what one node settles alone. The reasoning is in `sql/fit/`."""

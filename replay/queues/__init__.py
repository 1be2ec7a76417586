"""A module for each queueing program, behind the protocol of `running.py`."""

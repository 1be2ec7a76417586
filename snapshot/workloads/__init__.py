"""Takes in the objects beyond the fleet, from a cluster, a dump or a user's workload file."""

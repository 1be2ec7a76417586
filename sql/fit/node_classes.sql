-- One row per set of like nodes, with how many they are.
select node_class, count(*) as nodes, list(name order by node) filter (place <= 3) as first_names
from like_nodes
group by node_class

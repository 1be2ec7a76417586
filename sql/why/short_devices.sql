-- One row per subject that too few DRA devices are left for, on the node that comes nearest.
select subject, need, wanted, free, expected, max(expected) over (partition by subject) as most_expected
from (select distinct subject, pod_request, node_class from blocked where code = 'device-claim')
inner join (select node, node_class from like_nodes) using (node_class)
inner join claim_room using (pod_request, node)
qualify row_number() over (partition by subject order by free desc, expected desc, node) = 1

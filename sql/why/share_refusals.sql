-- One row per subject that no card has a share left for, on the node that comes nearest.
select subject, node, resource, shares.* exclude (pod_request, node)
from blocked
inner join like_nodes using (node_class)
left join share_fits as shares using (pod_request, node)
where code = 'sharing'
qualify row_number() over (
    partition by subject order by is_hopeless, node_cards desc, most_memory_left desc, node, resource
) = 1

-- One row per pod request and value of the label that it is counted within, the roomiest first.
with sizes as (
    select domain, count(*) as nodes from src_node_offers where domain is not null group by domain
),

filled as (
    select pod_request, domain, sum(copies) as total
    from fit_copies
    inner join (select node, domain from src_node_offers where domain is not null) using (node)
    group by pod_request, domain
)

select pod_request, domain as value, nodes, coalesce(total, 0) as copies
from (select pod_request from src_pod_requests)
cross join sizes
left join filled using (pod_request, domain)
order by pod_request, copies desc, domain

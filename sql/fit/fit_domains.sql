-- One row per ask and value of the label that it is counted within, the roomiest first.
with sizes as (
    select domain, count(*) as nodes from src_node_offers where domain is not null group by domain
),

filled as (
    select ask, domain, sum(copies) as total
    from fit_copies
    inner join (select node, domain from src_node_offers where domain is not null) using (node)
    group by ask, domain
)

select ask, domain as value, nodes, coalesce(total, 0) as copies
from (select ask from src_asks)
cross join sizes
left join filled using (ask, domain)
order by ask, copies desc, domain

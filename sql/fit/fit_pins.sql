-- One row per pod request whose every term names nodes. The scheduler then looks at no others.
with terms as (
    select pod_request, term, list(distinct "values"[1]) filter (key is null and operator = 'In') as names
    from src_node_requirements
    where need = 1
    group by pod_request, term
)

select pod_request, coalesce(list(names[1]) filter (len(names) = 1), []) as names
from terms
group by pod_request
having bool_and(names is not null)

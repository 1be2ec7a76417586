-- One row per subject, proxy and problem that is to be told. For a pod that has a node, only what
-- is wrong with that node counts, and the node is its own proxy.
with placed as (
    select subject, state, ask, node as proxy from src_subjects where state in ('rejected', 'starting')
),

found as (
    select subject, ask, problems.* exclude (ask, weight)
    from src_subjects
    inner join (select ask, proxy from nearest_nodes) using (ask)
    inner join problems using (ask, proxy)
    where state in ('pending', 'asked', 'unmade')

    union all by name

    -- A gang that has only some of its room would have more if these nodes were well.
    select subject, ask, proxy, min(code) as code, min(detail) as detail
    from (select subject, ask, gang from src_subjects)
    inner join src_gangs using (gang)
    inner join problems using (ask)
    where not fits and room > 0
    group by subject, ask, proxy
    having count(distinct code) = 1 and regexp_matches(min(code), 'gpu-stack|not-|unhealthy|cordoned')

    union all by name

    select subject, ask, proxy, code
    from placed
    inner join problems using (ask, proxy)
    where state = 'rejected' and code in ('cards-held', 'gpu-stack-absent', 'not-advertised')

    union all by name

    select subject, ask, proxy, case
        when not is_ready then 'node-not-ready'
        when is_own then 'gpu-stack-failing'
        when state = 'rejected' and offered < due then 'unhealthy-cards'
    end as code, case when not is_ready then 'NotReady' end as detail
    from placed
    inner join (select node as proxy, is_ready from src_nodes) using (proxy)
    left join (select node as proxy, is_own from stack_faults) using (proxy)
    left join (select ask, proxy, offered, due from candidates) using (ask, proxy)
    where code is not null
)

select found.*, if(sees_all_nodes or proxy = node, 'observed', 'inferred') as basis
from found
inner join (select subject, node, sees_all_nodes from src_subjects) using (subject)

-- One row per ask and set of things that some nodes lack: the few that are nearest to fitting.
with shortfalls as (
    select ask, node, max((wanted - free) / wanted) as shortfall
    from fit_room
    group by ask, node
),

misses as (
    select
        ask,
        lacks,
        list(node order by greatest(shortfall, 0), node) as nodes,
        -- Room frees itself, a cordon or a taint can be lifted, and a label is mostly meant.
        min(list_position([5, 8, 4, 1, 2, 3, 6, 7, 0], stage)) as effort
    from fit_nodes
    inner join shortfalls using (ask, node)
    where stage is not null and not is_hopeless
    group by ask, lacks
)

select ask, lacks, nodes
from misses
window nearest_first as (partition by ask order by len(lacks), effort, len(nodes) desc, lacks)
qualify len(lacks) = first(len(lacks)) over nearest_first and row_number() over nearest_first <= 4
order by ask, effort, len(nodes) desc, lacks

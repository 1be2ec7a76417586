-- One row per ask and node that is nearest to taking it: every node that one passing problem keeps it
-- off, or else the nodes that have the lightest set of problems. `weight` is 0 where it fits.
with weighed as (
    select ask, node, coalesce(sum(weight), 0) as weight, list_sort(list(code)) as codes
    from (select ask, node from candidates)
    left join (select ask, node, code, max(weight) as weight from problems group by ask, node, code)
        using (ask, node)
    group by ask, node
),

routes as (
    select *, count(*) over (partition by ask, codes, weight) as alike from weighed
)

select ask, node, weight
from routes
window best as (partition by ask order by weight, alike desc, codes)
qualify weight = first(weight) over best and (weight <= 1 or codes = first(codes) over best)

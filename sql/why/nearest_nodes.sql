-- One row per ask and proxy that is nearest to taking it: every node that one passing problem keeps it
-- off, or else the nodes that have the lightest set of problems. `weight` is 0 where it fits.
with weighed as (
    select ask, proxy, coalesce(sum(weight), 0) as weight, list_sort(list(code)) as codes
    from (select ask, proxy from candidates)
    left join (select ask, proxy, code, max(weight) as weight from problems group by ask, proxy, code)
        using (ask, proxy)
    group by ask, proxy
),

routes as (
    select *, sum(nodes) over (partition by ask, codes, weight) as alike from weighed inner join proxies using (proxy)
)

select ask, proxy, weight
from routes
window best as (partition by ask order by weight, alike desc, codes)
qualify weight = first(weight) over best and (weight <= 1 or codes = first(codes) over best)

-- One row per ask and node that at most one kind of problem keeps it off: the roomiest few of each.
-- `copies` would fit there now but for a barrier, and `when_empty` with no other pod on it.
with troubles as (
    select ask, node, min(code) as code, count(distinct code) as codes from problems group by ask, node
),

room as (
    select
        ask,
        node,
        min(greatest(free, 0) // wanted) as copies,
        min(offered // wanted) as when_empty,
        map_from_entries(list((resource, free) order by resource)) as free,
        map_from_entries(list((resource, offered) order by resource)) as offered
    from fit_room
    group by ask, node
)

select ask, node, code, unit, units, copies, when_empty, room.free, room.offered
from candidates
inner join room using (ask, node)
left join troubles using (ask, node)
where codes is null or codes = 1
qualify row_number() over (partition by ask, code order by copies desc, candidates.free desc, node) <= 16
order by ask, code, copies desc, candidates.free desc, node

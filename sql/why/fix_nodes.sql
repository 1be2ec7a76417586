-- One row per ask and node that at most one kind of problem keeps it off: the roomiest few of each.
-- `copies` would fit there now but for a barrier, and `when_empty` with no other pod on it.
with troubles as (
    select ask, node, min(code) as code, min(code) = max(code) as is_single from problems group by ask, node
),

room as (
    select ask, node, min(greatest(free, 0) // wanted) as copies, min(offered // wanted) as when_empty
    from fit_room
    group by ask, node
),

roomiest as (
    select ask, node, code, unit, units, copies, when_empty,
        row_number() over (partition by ask, code order by copies desc, free desc, node) as place
    from candidates
    inner join room using (ask, node)
    left join troubles using (ask, node)
    where is_single is not false
    qualify place <= 16
)

select roomiest.*, map_from_entries(list_sort(list((resource, free)))) as free
from roomiest
inner join fit_room using (ask, node)
group by all
order by ask, code, place

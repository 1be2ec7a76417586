-- Volcano's vGPU resources. By default a card has 100 cores.
-- Needs a name like: volcano\.sh/
with totals as (
    select
        shape,
        positive(capacity['volcano.sh/vgpu-number']) as slots,
        case when capacity['volcano.sh/vgpu-cores'] % 100 = 0
            then positive(capacity['volcano.sh/vgpu-cores'] // 100)
        end as cards
    from src_shapes
)

select
    shape,
    'volcano-resources' as source,
    65 as rank,
    'nvidia' as vendor,
    cards,
    'inferred' as cards_basis,
    'volcano' as sharing,
    case when slots % cards = 0 then slots // cards end as replicas,
    format('{} vGPU slots, and 100 vgpu-cores per card', slots) as detail
from totals
where slots is not null

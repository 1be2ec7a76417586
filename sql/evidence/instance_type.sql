-- The table of cloud instance types.
-- Needs a name like: /instance-type
select
    shape,
    'instance-type' as source,
    60 as rank,
    vendor,
    replace(model, ' ', '-') as product,
    memory_mib,
    coalesce(cards, 1) as cards,
    'inferred' as cards_basis,
    'the table row for ' || instance_type as detail
from src_shapes
inner join ref_instance_types on lower(instance_type) = lower(coalesce(
    labels['node.kubernetes.io/instance-type'], labels['beta.kubernetes.io/instance-type']
))

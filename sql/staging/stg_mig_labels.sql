-- One row per shape and profile that GFD labels under the mixed strategy.
with counts as (
    select shape, labels, part(key, '^(nvidia\.com/mig-.+)\.count$') as prefix, value
    from (select shape, labels, unnest(map_entries(labels), recursive := true) from src_shapes)
    where key like 'nvidia.com/mig-%.count'
)

select
    shape,
    profile_name(part(prefix, '/mig-(.+)')) as profile,
    positive(value) as instances,
    coalesce(positive(labels[prefix || '.replicas']), 1) as replicas,
    nullif(labels[prefix || '.sharing-strategy'], 'none') as sharing,
    part(labels[prefix || '.product'], '^(.+)-MIG-') as product
from counts
where positive(value) is not null

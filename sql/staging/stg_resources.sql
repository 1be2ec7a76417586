-- One row per shape and accelerator resource.
-- The kubelet keeps a withdrawn resource in capacity, so one with nothing allocatable counts as
-- live only when the whole node has nothing allocatable.
with entries as (
    select shape, allocatable, unnest(map_entries(capacity), recursive := true)
    from src_shapes
),

matched as (
    select
        shape,
        key as resource,
        vendor,
        role,
        product,
        value as capacity,
        coalesce(allocatable[key], 0) as allocatable
    from entries
    inner join ref_resources on regexp_full_match(key, pattern)
)

select
    *,
    profile_name(part(resource, '/mig-(.+?)(\.shared)?$')) as profile,
    resource like '%.shared' as is_renamed,
    capacity > 0 and (
        allocatable > 0 or max(allocatable) over (partition by shape) = 0
    ) as is_live
from matched

-- One row per shape and accelerator resource.
-- The kubelet keeps a withdrawn resource in capacity, so one with nothing allocatable counts as
-- live only when GFD still describes it, or the whole node has nothing allocatable.
with entries as (
    select shape, allocatable, unnest(map_entries(capacity), recursive := true)
    from src_shapes
),

matched as (
    select
        shape,
        listed.*,
        value as capacity,
        coalesce(allocatable[key], 0) as allocatable,
        profile_name(part(key, '/mig-(.+?)(\.shared)?$')) as profile,
        key like '%.shared' as is_renamed
    from entries
    inner join ref_resources as listed on resource = key
    where role <> 'unknown'
    qualify role <> 'meter'
        or count(*) filter (role in ('unit', 'mig') and value > 0) over (partition by shape) = 0
)

select
    matched.*,
    capacity > 0 and (
        allocatable > 0
        or max(allocatable) over (partition by shape) = 0
        or coalesce(capacity = labels.instances * labels.replicas, false)
        or coalesce(resource = 'nvidia.com/gpu' and gfd.replicas = 1 and capacity < count, false)
    ) as is_live
from matched
inner join stg_gfd as gfd using (shape)
left join stg_mig_labels as labels using (shape, profile)

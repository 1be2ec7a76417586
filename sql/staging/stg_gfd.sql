-- One row per shape: the labels of NVIDIA's GPU Feature Discovery, null where absent.
with labelled as (
    select
        shape,
        labels['nvidia.com/gpu.product'] as product_label,
        positive(labels['nvidia.com/gpu.count']) as count,
        nullif(try_cast(labels['nvidia.com/gpu.memory'] as bigint), 0) as memory,
        try_cast(labels['nvidia.com/gpu.replicas'] as int) as replicas,
        try_cast(labels['nvidia.com/gpu.compute.major'] as utinyint) as major,
        try_cast(labels['nvidia.com/gpu.compute.minor'] as utinyint) as minor,
        positive(labels['nvidia.com/gpu.slices.gi']) as instance_slices,
        nullif(nullif(labels['nvidia.com/gpu.sharing-strategy'], 'none'), '') as sharing,
        labels['nvidia.com/mig.strategy'] as mig_strategy,
        labels['nvidia.com/mig.config'] as mig_config,
        labels['nvidia.com/mig.config.state'] as mig_config_state
    from src_shapes
)

select
    * exclude (memory, major, minor, instance_slices),
    nullif(regexp_replace(product_label, '(-MIG-.*|-SHARED)$', ''), '') as product,
    -- GFD 0.6 and its vfio mode write bytes.
    positive(case when memory > 1 << 24 then memory >> 20 else memory end) as memory_mib,
    major || '.' || minor as compute_capability,
    coalesce(product_label like '%-MIG-INVALID', false) as is_invalid,
    -- A product name too long for a label leaves only the instance's own figures.
    case when not is_invalid then coalesce(
        profile_name(part(product_label, '-MIG-(\d.+?)(-SHARED)?$')),
        instance_slices || 'g.' || divide_up(memory_mib, 1024) || 'gb'
    ) end as single_profile,
    coalesce(product_label, count::text, memory::text, major::text) is not null as has_labels
from labelled
